#ifndef TESTS_CUDA_DRIVER_PTX_LEXER_H_
#define TESTS_CUDA_DRIVER_PTX_LEXER_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace cuda_stand_in {

// Splits PTX into words (dots included, as in `ld.global.b32`), strings and single marks.
// Every failure is a Fault with CUDA_ERROR_INVALID_PTX that names the line.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { Advance(); }

  // The next token, which is empty at the end.
  std::string_view Peek() const { return token_; }
  std::string_view Next();
  // Consumes the next token if it is `token`.
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  std::string_view Word();

  struct Number {
    uint64_t bits = 0;
    int float_bits = 0;  // 32 for `0f...`, 64 for `0d...`, zero for an integer.
  };
  bool AtNumber() const;
  Number ReadNumber();

  // The line of the token last consumed.
  uint32_t line() const { return consumed_line_; }
  [[noreturn]] void Reject(const std::string& reason) const;

 private:
  void SkipBlanks();
  void Advance();

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;
  uint32_t line_ = 1;
  uint32_t consumed_line_ = 1;
};

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_LEXER_H_
