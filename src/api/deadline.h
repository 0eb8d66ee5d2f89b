#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace sampan {

/// For `RunOptions::deadline`. None if the clock could not hold it.
inline std::optional<std::chrono::steady_clock::time_point> deadline_after(double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr double longest = 1e9;  // the clock holds about nine times as many seconds
  if (seconds >= longest) return std::nullopt;
  return Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(std::max(seconds, 0.0)));
}

}  // namespace sampan
