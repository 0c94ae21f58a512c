#include "tests/cuda_driver/ptx/lexer.h"

#include <algorithm>
#include <charconv>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || IsDigit(c) || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

}  // namespace

void Lexer::SkipBlanks() {
  while (position_ < text_.size()) {
    const std::string_view rest = text_.substr(position_);
    if (rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r' || rest[0] == '\n') {
      line_ += rest[0] == '\n';
      ++position_;
    } else if (rest.starts_with("//")) {
      position_ += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const size_t end = rest.find("*/", 2);
      if (end == std::string_view::npos) Reject("a comment never ends");
      line_ += std::count(rest.begin(), rest.begin() + end, '\n');
      position_ += end + 2;
    } else {
      return;
    }
  }
}

void Lexer::Advance() {
  consumed_line_ = line_;
  SkipBlanks();
  const std::string_view rest = text_.substr(position_);
  size_t length = 0;
  while (length < rest.size() && IsWordCharacter(rest[length])) ++length;
  if (rest.starts_with('"')) length = rest.find('"', 1) + 1;
  token_ = rest.substr(0, std::max<size_t>(length, 1));
  position_ += token_.size();
}

std::string_view Lexer::Next() {
  const std::string_view token = token_;
  if (token.empty()) Reject("the text ends too early");
  Advance();
  return token;
}

bool Lexer::Accept(std::string_view token) {
  if (token_ != token) return false;
  Advance();
  return true;
}

void Lexer::Expect(std::string_view token) {
  if (!Accept(token)) Reject(absl::StrCat("expected '", token, "' before '", token_, "'"));
}

std::string_view Lexer::Word() {
  const std::string_view word = Next();
  if (!IsWordCharacter(word[0])) Reject(absl::StrCat("expected a name before '", word, "'"));
  return word;
}

bool Lexer::AtNumber() const { return !token_.empty() && (IsDigit(token_[0]) || token_ == "-"); }

Lexer::Number Lexer::ReadNumber() {
  const bool negative = Accept("-");
  const std::string_view word = Next();
  std::string_view digits = word;
  Number number;
  int base = word.starts_with('0') ? 8 : 10;
  if (word.size() > 2 && word[0] == '0' && !IsDigit(word[1])) {
    const char prefix = static_cast<char>(word[1] | 0x20);
    number.float_bits = prefix == 'f' ? 32 : prefix == 'd' ? 64 : 0;
    if (prefix == 'x' || prefix == 'b' || number.float_bits != 0) {
      base = prefix == 'b' ? 2 : 16;
      digits.remove_prefix(2);
    }
  }
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(&*digits.begin(), end, number.bits, base);
  const bool bad_float = number.float_bits != 0 &&
                         (negative || static_cast<int>(digits.size()) * 4 != number.float_bits);
  if (error != std::errc() || stop != end || bad_float) {
    Reject(absl::StrCat("unknown form of number '", word, "'"));
  }
  if (negative) number.bits = -number.bits;
  return number;
}

void Lexer::Reject(const std::string& reason) const {
  Fail(CUDA_ERROR_INVALID_PTX, "line ", consumed_line_, ": ", reason);
}

}  // namespace cuda_stand_in
