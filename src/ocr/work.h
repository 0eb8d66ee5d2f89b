#pragma once

#include <functional>
#include <thread>

#include "sampan/model.h"

namespace sampan::ocr {

/// The threads that one page may use, and when to give up on it.
class Work {
 public:
  Work(const RunOptions& options, int threads)
      : whole_{.should_stop = options.should_stop, .deadline = options.deadline, .threads = threads} {}

  /// For a run that the calling thread makes outside any job, on all the threads.
  const RunOptions& whole() const { return whole_; }

  /// Calls `job` for each index below `count`, with the options for its one-thread runs.
  void share(size_t count, const std::function<void(size_t, const RunOptions&)>& job) const {
    const auto caller = std::this_thread::get_id();
    const auto run = [&](size_t index) {
      RunOptions options = {.deadline = whole_.deadline, .threads = 1};
      if (whole_.should_stop && std::this_thread::get_id() == caller)
        options.should_stop = std::ref(whole_.should_stop);
      job(index, options);
    };
    run_jobs(count, run, whole_.threads);
  }

 private:
  RunOptions whole_;
};

}  // namespace sampan::ocr
