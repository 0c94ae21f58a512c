// The version of these headers, which must be that of the library.

#ifndef TRACEJIT_VERSION_H_
#define TRACEJIT_VERSION_H_

#define TRACEJIT_VERSION "0.1.0"

// The revision counts the changes, within one version, to what the headers ask of the library.
#define TRACEJIT_INTERFACE TRACEJIT_VERSION " (revision 2)"

#endif  // TRACEJIT_VERSION_H_
