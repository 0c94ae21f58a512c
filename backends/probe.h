// Measures a kernel that has kMark instructions, over any number of its launches.
//
// Each running worker has a row of words. A mark stores its section in the first, and one with a
// mask also adds to two counters of that section. Another thread samples the first words from time
// to time, so a mark never has to read a clock.

#ifndef BACKENDS_PROBE_H_
#define BACKENDS_PROBE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace tracejit {

class Probe {
  struct Row;

 public:
  // The places in a row. The first is written with relaxed atomic stores.
  static constexpr size_t kSectionWord = 0;
  static constexpr size_t LanesWord(size_t section) { return 1 + 2 * section; }
  static constexpr size_t ActiveWord(size_t section) { return 2 + 2 * section; }

  // Lends a row to a thread while it runs the kernel, starting in section 0. `probe` may be null.
  class Visit {
   public:
    explicit Visit(Probe* probe) noexcept : probe_(probe) {
      if (probe_ != nullptr) Begin();
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
      if (probe_ != nullptr) End();
    }

    uint64_t* words() const { return words_; }

   private:
    void Begin() noexcept;
    void End() noexcept;

    Probe* probe_;
    Row* row_ = nullptr;
    uint64_t* words_ = nullptr;
  };

  struct Counts {
    double samples = 0;
    uint64_t lanes = 0;
    uint64_t active_lanes = 0;
  };

  explicit Probe(size_t sections);
  ~Probe();

  // Shares one sample among the sections that workers are in. Gives false if none is in the kernel.
  bool Sample();
  // For each section. No launch may be running.
  std::vector<Counts> Read() const;

 private:
  std::unique_ptr<Row> NewRow() const;

  mutable std::mutex mutex_;
  std::vector<double> samples_;
  std::vector<std::unique_ptr<Row>> rows_;
};

}  // namespace tracejit

#endif  // BACKENDS_PROBE_H_
