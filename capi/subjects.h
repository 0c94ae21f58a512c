// Each of these adds the functions of its file to the table.

#ifndef CAPI_SUBJECTS_H_
#define CAPI_SUBJECTS_H_

namespace tracejit::capi {

void DefineAlgebra();
void DefineArrays();
void DefineAutodiff();
void DefineControl();
void DefineGeometry();
void DefineMemory();
void DefineRuntime();
void DefineSampling();
void DefineTensors();

}  // namespace tracejit::capi

#endif  // CAPI_SUBJECTS_H_
