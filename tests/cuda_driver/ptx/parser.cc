#include "tests/cuda_driver/ptx/parser.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/decoder.h"
#include "tests/cuda_driver/ptx/float_ops.h"
#include "tests/cuda_driver/ptx/integer_ops.h"
#include "tests/cuda_driver/ptx/lexer.h"
#include "tests/cuda_driver/ptx/link.h"
#include "tests/cuda_driver/ptx/memory_ops.h"
#include "tests/cuda_driver/ptx/move_ops.h"
#include "tests/cuda_driver/ptx/warp_ops.h"

namespace cuda_stand_in {
namespace {

// Between variables, so that running off the end of one does not land in the next.
constexpr uint64_t kVariableGap = 4096;
constexpr uint32_t kNoVariable = ~uint32_t{0};

// Each target, and the first PTX version that has it.
constexpr std::pair<int, int> kTargets[] = {{70, 60}, {72, 61}, {75, 63}, {80, 70},  {86, 71},
                                            {87, 74}, {89, 78}, {90, 78}, {100, 86}, {120, 87}};

Rule FindRule(const Decoder& decoder) {
  static const Rules& float_rules = *new Rules(FloatRules());
  static const Rules& other_rules = *[] {
    auto* rules = new Rules(IntegerRules());
    for (Rules family : {MoveRules(), MemoryRules(), WarpRules()}) rules->merge(family);
    return rules;
  }();
  if (decoder.HasFloatType()) {
    const auto found = float_rules.find(decoder.opcode());
    if (found != float_rules.end()) return found->second;
  }
  const auto found = other_rules.find(decoder.opcode());
  if (found == other_rules.end()) decoder.Reject("unknown instruction");
  return found->second;
}

std::optional<Space> ParseSpace(std::string_view word) {
  if (word == ".param") return Space::kParam;
  if (word == ".local") return Space::kLocal;
  if (word == ".shared") return Space::kShared;
  if (word == ".global") return Space::kGlobal;
  if (word == ".const") return Space::kConst;
  return std::nullopt;
}

class Parser {
 public:
  Parser(std::string_view text, const PlaceGlobal& place_global)
      : lexer_(text), place_global_(place_global) {}

  Program Parse(int newest_version) && {
    ParseHeader(newest_version);
    while (!lexer_.Peek().empty()) {
      const bool is_extern = lexer_.Accept(".extern");
      if (!is_extern && !lexer_.Accept(".visible")) lexer_.Accept(".weak");
      const std::string_view word = lexer_.Next();
      if (word == ".entry" || word == ".func") {
        ParseFunction(word == ".entry");
      } else if (const std::optional<Space> space = ParseSpace(word)) {
        ParseVariable(*space, is_extern);
        lexer_.Expect(";");
      } else {
        lexer_.Reject(absl::StrCat("unknown directive ", word));
      }
    }
    Link(program_);
    return std::move(program_);
  }

 private:
  // One register, or with `count` those declared as `name<count>`.
  struct Registers {
    std::string_view name;
    uint32_t count;
    uint32_t row;
    int bits;
  };
  struct Symbol {
    std::string_view name;
    Space space;
    uint64_t address;
    uint32_t variable;
  };

  void ParseHeader(int newest_version) {
    lexer_.Expect(".version");
    const std::string_view version = lexer_.Next();
    if (version.size() != 3 || version[1] != '.') lexer_.Reject("unknown form of version");
    program_.version = (version[0] - '0') * 10 + (version[2] - '0');
    if (program_.version > newest_version) {
      Fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX ", version, " is newer than this driver's ",
           newest_version / 10, ".", newest_version % 10);
    }
    lexer_.Expect(".target");
    const std::string_view name = lexer_.Next();
    for (const auto& [target, first_version] : kTargets) {
      if (name == absl::StrCat("sm_", target) && program_.version >= first_version) {
        program_.target = target;
      }
    }
    if (program_.target == 0) lexer_.Reject(absl::StrCat("PTX ", version, " has no target ", name));
    lexer_.Expect(".address_size");
    lexer_.Expect("64");
  }

  Type ParseTypeWord() {
    const std::string_view word = lexer_.Next();
    const Type type = word[0] == '.' ? ParseType(word.substr(1)) : Type{};
    if (type.bits == 0) lexer_.Reject(absl::StrCat("unknown type ", word));
    return type;
  }

  uint64_t ParseCount() {
    const uint64_t count = lexer_.ReadNumber().bits;
    if (count > INT32_MAX) lexer_.Reject("a count is out of range");
    return count;
  }

  // Parses what follows the state space, and gives the variable's index if it has one.
  uint32_t ParseVariable(Space space, bool is_extern = false) {
    uint64_t alignment = lexer_.Accept(".align") ? ParseCount() : 1;
    if (!std::has_single_bit(alignment)) lexer_.Reject("an alignment must be a power of two");
    const uint64_t element_size = ParseTypeWord().bits / 8;
    alignment = std::max(alignment, element_size);
    if (lexer_.Accept(".ptr")) {
      if (ParseSpace(lexer_.Peek())) lexer_.Next();
      if (lexer_.Accept(".align")) ParseCount();
    }
    const std::string_view name = lexer_.Word();
    uint64_t size = element_size;
    if (lexer_.Accept("[")) {
      size *= lexer_.Peek() == "]" ? 0 : ParseCount();
      lexer_.Expect("]");
    }
    Symbol symbol{name, space, kDynamicSharedAddress, kNoVariable};
    if (is_extern) {
      if (space != Space::kShared) lexer_.Reject(absl::StrCat("unresolved variable ", name));
    } else if (size == 0) {
      lexer_.Reject(absl::StrCat(name, " has no size"));
    } else if (space == Space::kGlobal || space == Space::kConst) {
      symbol.address = place_global_(ParseContents(size, element_size));
      program_.globals.push_back({std::string(name), symbol.address, size});
    } else {
      // An odd multiple, so that the variable is no better aligned than it asked to be.
      symbol.address = ((next_address_ / alignment + 1) | 1) * alignment;
      next_address_ = symbol.address + size + kVariableGap;
      if (next_address_ > kDynamicSharedAddress) lexer_.Reject("the variables are too large");
      symbol.variable = program_.variables.size();
      program_.variables.push_back({std::string(name), space, symbol.address, size, alignment});
    }
    symbols_.push_back(symbol);
    return symbol.variable;
  }

  std::vector<uint8_t> ParseContents(uint64_t size, uint64_t element_size) {
    std::vector<uint8_t> contents(size);
    if (!lexer_.Accept("=")) return contents;
    const bool is_list = lexer_.Accept("{");
    uint64_t offset = 0;
    do {
      const uint64_t bits = lexer_.ReadNumber().bits;
      if (offset == size) lexer_.Reject("an initializer is too long");
      std::memcpy(&contents[offset], &bits, element_size);
      offset += element_size;
    } while (is_list && lexer_.Accept(","));
    if (is_list) lexer_.Expect("}");
    return contents;
  }

  // Parses `(item, ...)` if it is there.
  template <typename ParseItem>
  std::vector<uint32_t> ParseList(ParseItem parse_item) {
    std::vector<uint32_t> items;
    if (!lexer_.Accept("(") || lexer_.Accept(")")) return items;
    do items.push_back(parse_item());
    while (lexer_.Accept(","));
    lexer_.Expect(")");
    return items;
  }

  std::vector<uint32_t> ParseParameters() {
    return ParseList([&] {
      lexer_.Expect(".param");
      return ParseVariable(Space::kParam);
    });
  }

  void ParseFunction(bool is_kernel) {
    const size_t outer_symbols = symbols_.size();
    Function parsed;
    parsed.is_kernel = is_kernel;
    if (!is_kernel) parsed.results = ParseParameters();
    const std::string_view name = lexer_.Word();
    parsed.name = name;
    parsed.variables = parsed.parameters = ParseParameters();
    parsed.variables.insert(parsed.variables.end(), parsed.results.begin(), parsed.results.end());
    for (const uint32_t index : parsed.parameters) {
      program_.variables[index].kernel_parameter = is_kernel;
    }
    while (lexer_.Peek().starts_with('.')) ParseTuning(parsed);

    const auto [entry, is_new] = function_indices_.try_emplace(name, program_.functions.size());
    if (is_new) program_.functions.emplace_back();
    function_index_ = entry->second;
    if (function().defined) lexer_.Reject(absl::StrCat(name, " is defined twice"));
    function() = std::move(parsed);
    if (!lexer_.Accept(";")) ParseBody();
    symbols_.resize(outer_symbols);
  }

  void ParseTuning(Function& parsed) {
    const std::string_view word = lexer_.Next();
    if (word == ".maxntid" || word == ".reqntid") {
      Dim3 size{1, 1, 1};
      int axis = 0;
      do size[axis++] = ParseCount();
      while (axis < 3 && lexer_.Accept(","));
      parsed.max_threads = Volume(size);
      if (word == ".reqntid") parsed.required_block = size;
    } else if (word == ".minnctapersm" || word == ".maxnreg") {
      ParseCount();
    } else if (word != ".noreturn") {
      lexer_.Reject(absl::StrCat("unknown directive ", word));
    }
  }

  void ParseBody() {
    function().defined = true;
    function().entry = program_.code.size();
    constants_.clear();
    labels_.clear();
    branches_.clear();
    tables_.clear();
    lexer_.Expect("{");
    ParseScope();
    program_.code.push_back(NewInstruction());
    program_.code.back().flow = function().is_kernel ? Flow::kExit : Flow::kReturn;

    const auto resolve = [&](std::string_view label) {
      const auto found = labels_.find(label);
      if (found == labels_.end()) lexer_.Reject(absl::StrCat("unknown label ", label));
      return found->second;
    };
    for (const auto& [index, label] : branches_) {
      Instruction& branch = program_.code[index];
      if (branch.flow == Flow::kBranch) {
        branch.offset = resolve(label);
        continue;
      }
      if (!tables_.contains(label)) lexer_.Reject(absl::StrCat("unknown branch table ", label));
      branch.offset = static_cast<int64_t>(program_.branch_tables.size());
      std::vector<uint32_t>& targets = program_.branch_tables.emplace_back();
      for (const std::string_view target : tables_[label]) targets.push_back(resolve(target));
    }
  }

  void ParseScope() {
    const size_t outer_registers = registers_.size();
    const size_t outer_symbols = symbols_.size();
    while (!lexer_.Accept("}")) {
      const std::string_view word = lexer_.Next();
      if (word == "{") {
        ParseScope();
      } else if (lexer_.Accept(":")) {
        ParseLabel(word);
      } else {
        ParseStatement(word);
        lexer_.Expect(";");
      }
    }
    registers_.resize(outer_registers);
    symbols_.resize(outer_symbols);
  }

  void ParseLabel(std::string_view name) {
    if (lexer_.Accept(".branchtargets")) {
      do tables_[name].push_back(lexer_.Word());
      while (lexer_.Accept(","));
      lexer_.Expect(";");
    } else if (!labels_.try_emplace(name, program_.code.size()).second) {
      lexer_.Reject(absl::StrCat("label ", name, " is defined twice"));
    }
  }

  void ParseStatement(std::string_view word) {
    if (word[0] != '.') {
      ParseInstruction(word);
    } else if (word == ".reg") {
      ParseRegisters();
    } else if (word == ".pragma") {
      lexer_.Next();
    } else if (const std::optional<Space> space = ParseSpace(word)) {
      ParseVariable(*space);
    } else {
      lexer_.Reject(absl::StrCat("unknown directive ", word));
    }
  }

  void ParseRegisters() {
    const int bits = ParseTypeWord().bits;
    do {
      Registers registers{lexer_.Word(), 0, function().row_count, bits};
      if (lexer_.Accept("<")) {
        registers.count = ParseCount();
        lexer_.Expect(">");
      }
      function().row_count += std::max(registers.count, 1u);
      registers_.push_back(registers);
    } while (lexer_.Accept(","));
  }

  // Also notes that the current function uses the variable.
  const Symbol* UseSymbol(std::string_view name) {
    for (size_t i = symbols_.size(); i-- > 0;) {
      if (symbols_[i].name != name) continue;
      if (symbols_[i].variable != kNoVariable) function().variables.push_back(symbols_[i].variable);
      return &symbols_[i];
    }
    return nullptr;
  }

  Operand ParseSimpleOperand() {
    Operand operand;
    if (lexer_.AtNumber()) {
      const Lexer::Number number = lexer_.ReadNumber();
      operand.kind = Operand::Kind::kImmediate;
      operand.value = number.bits;
      operand.bits = number.float_bits;
      return operand;
    }
    operand.negated = lexer_.Accept("!");
    operand.name = lexer_.Word();
    const std::string_view stem =
        operand.name.substr(0, operand.name.find_last_not_of("0123456789") + 1);
    uint32_t number = 0;
    const bool numbered = absl::SimpleAtoi(operand.name.substr(stem.size()), &number);
    for (size_t i = registers_.size(); i-- > 0;) {
      const Registers& registers = registers_[i];
      const bool in_range = numbered && number < registers.count && registers.name == stem;
      if (!in_range && (registers.count != 0 || registers.name != operand.name)) continue;
      operand.kind = Operand::Kind::kRegister;
      operand.row = registers.row + (in_range ? number : 0);
      operand.bits = registers.bits;
      return operand;
    }
    if (const Symbol* symbol = UseSymbol(operand.name)) {
      operand.kind = Operand::Kind::kImmediate;
      operand.value = symbol->address + (lexer_.Accept("+") ? lexer_.ReadNumber().bits : 0);
      operand.space = symbol->space;
    }
    return operand;
  }

  Operand ParseOperand() {
    Operand compound;
    if (lexer_.Accept("[")) {
      compound.kind = Operand::Kind::kAddress;
      compound.parts.push_back(ParseSimpleOperand());
      if (lexer_.Accept("+")) compound.value = lexer_.ReadNumber().bits;
      lexer_.Expect("]");
    } else if (lexer_.Accept("{")) {
      compound.kind = Operand::Kind::kVector;
      do compound.parts.push_back(ParseSimpleOperand());
      while (lexer_.Accept(","));
      lexer_.Expect("}");
    } else {
      Operand first = ParseSimpleOperand();
      if (!lexer_.Accept("|")) return first;
      compound.kind = Operand::Kind::kPair;
      compound.parts = {std::move(first), ParseSimpleOperand()};
    }
    return compound;
  }

  uint32_t ParseRegisterRow(int bits) {
    const Operand operand = ParseSimpleOperand();
    if (operand.kind != Operand::Kind::kRegister || operand.bits != bits || operand.negated) {
      lexer_.Reject(absl::StrCat("'", operand.name, "' is not a register of ", bits, " bits"));
    }
    return operand.row;
  }

  void ParseCall(Instruction& instruction) {
    const auto parse_variable = [&] {
      const Symbol* symbol = UseSymbol(lexer_.Word());
      if (symbol == nullptr || symbol->space != Space::kParam ||
          program_.variables[symbol->variable].kernel_parameter) {
        lexer_.Reject("a call passes its values in .param variables of its own");
      }
      return symbol->variable;
    };
    Call call;
    call.results = ParseList(parse_variable);
    if (!call.results.empty()) lexer_.Expect(",");
    const std::string_view name = lexer_.Word();
    const auto callee = function_indices_.find(name);
    if (callee == function_indices_.end()) lexer_.Reject(absl::StrCat("unknown function ", name));
    call.callee = callee->second;
    if (lexer_.Accept(",")) call.arguments = ParseList(parse_variable);
    function().callees.push_back(call.callee);
    instruction.flow = Flow::kCall;
    instruction.offset = static_cast<int64_t>(program_.calls.size());
    program_.calls.push_back(std::move(call));
  }

  void ParseInstruction(std::string_view mnemonic) {
    Instruction instruction = NewInstruction();
    if (mnemonic == "@") {
      instruction.guard_negated = lexer_.Accept("!");
      instruction.guard = ParseRegisterRow(1);
      mnemonic = lexer_.Word();
    }
    const std::string_view flow =
        mnemonic.substr(0, mnemonic.size() - 4 * mnemonic.ends_with(".uni"));
    if (flow == "bra") {
      instruction.flow = Flow::kBranch;
      branches_.emplace_back(program_.code.size(), lexer_.Word());
    } else if (flow == "brx.idx") {
      instruction.flow = Flow::kIndexedBranch;
      instruction.sources[0] = ParseRegisterRow(32);
      lexer_.Expect(",");
      branches_.emplace_back(program_.code.size(), lexer_.Word());
    } else if (flow == "call") {
      ParseCall(instruction);
    } else if (flow == "ret" || mnemonic == "exit") {
      instruction.flow = flow == "ret" && !function().is_kernel ? Flow::kReturn : Flow::kExit;
    } else {
      operands_.clear();
      if (lexer_.Peek() != ";") {
        do operands_.push_back(ParseOperand());
        while (lexer_.Accept(","));
      }
      Decoder decoder(mnemonic, operands_, program_, function(), constants_, instruction);
      FindRule(decoder)(decoder);
      decoder.Finish();
    }
    program_.code.push_back(instruction);
  }

  Instruction NewInstruction() const {
    return {.function = function_index_, .line = lexer_.line()};
  }
  Function& function() { return program_.functions[function_index_]; }

  Lexer lexer_;
  const PlaceGlobal& place_global_;
  Program program_;
  uint64_t next_address_ = kVariableGap;
  std::unordered_map<std::string_view, uint32_t> function_indices_;
  // What is in scope, innermost last.
  std::vector<Symbol> symbols_;
  std::vector<Registers> registers_;

  // Of the function being parsed.
  uint32_t function_index_ = 0;
  std::unordered_map<uint64_t, uint32_t> constants_;
  std::unordered_map<std::string_view, uint32_t> labels_;
  std::map<std::string_view, std::vector<std::string_view>> tables_;
  std::vector<std::pair<uint32_t, std::string_view>> branches_;
  std::vector<Operand> operands_;
};

}  // namespace

Program ParsePtx(std::string_view text, int newest_version, const PlaceGlobal& place_global) {
  return Parser(text, place_global).Parse(newest_version);
}

}  // namespace cuda_stand_in
