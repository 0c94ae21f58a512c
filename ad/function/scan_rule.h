// The derivatives of a scan: see ad/function/scan.cc for the method.

#ifndef AD_FUNCTION_SCAN_RULE_H_
#define AD_FUNCTION_SCAN_RULE_H_

#include <vector>

#include "ad/function/scan.h"
#include "ad/function/scan_body.h"
#include "ad/tape/rule.h"

namespace tracejit::ad {

// Its inputs are those of `flow`. `histories` has, for some carries, their values before each step.
Ref<Rule> MakeScanRule(ScanBody body, ScanFlow flow, ScanOptions options,
                       std::vector<Var> histories);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_SCAN_RULE_H_
