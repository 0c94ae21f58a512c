#include "ir/base/log.h"

#include <atomic>
#include <cstdio>

namespace tracejit {
namespace {

void WriteToStandardError(LogLevel /*level*/, const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
}

std::atomic<LogLevel> log_level = LogLevel::kWarn;
std::atomic<LogSink> log_sink = &WriteToStandardError;

}  // namespace

LogLevel GetLogLevel() { return log_level.load(std::memory_order_relaxed); }
void SetLogLevel(LogLevel level) { log_level.store(level, std::memory_order_relaxed); }
void SetLogSink(LogSink sink) { log_sink.store(sink); }

void Log(LogLevel level, const std::string& message) {
  if (ShouldLog(level)) log_sink.load()(level, message);
}

}  // namespace tracejit
