// Messages for the user. Nothing logs while it holds a lock.

#ifndef IR_BASE_LOG_H_
#define IR_BASE_LOG_H_

#include <cstdint>
#include <string>

namespace tracejit {

enum class LogLevel : uint8_t { kDisable, kError, kWarn, kInfo, kInfoSym, kDebug, kTrace };

// Messages up to this level are shown. It is kWarn at first.
LogLevel GetLogLevel();
void SetLogLevel(LogLevel level);
inline bool ShouldLog(LogLevel level) { return level <= GetLogLevel(); }

// Replaces the sink, which at first writes to standard error. A sink may throw. Output that the
// user asked for by a flag comes at level kDisable.
using LogSink = void (*)(LogLevel level, const std::string& message);
void SetLogSink(LogSink sink);

void Log(LogLevel level, const std::string& message);

}  // namespace tracejit

#endif  // IR_BASE_LOG_H_
