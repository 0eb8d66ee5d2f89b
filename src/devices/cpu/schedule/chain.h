// Depth-first execution. A chain is a run of tasks that walk down an image together, so that the maps between them
// exist only as rings of a few rows, which stay in cache.
#pragma once

#include <array>

#include "base/function_ref.h"
#include "devices/cpu/schedule/task.h"

namespace sampan::cpu {

class Chain {
 public:
  static constexpr size_t max_length = 16;
  /// Of each task, unless it is alone. Binding walks down a chain, before any memory is asked for.
  static constexpr int64_t max_rows = 1 << 20;

  /// A later task of the chain that reads a link's output.
  struct Reader {
    size_t link;
    RowMap rows;
  };

  /// Links are listed from the last task back to the first.
  struct Link {
    const Task* task;
    std::vector<Reader> readers;
    bool is_internal;  ///< its output is a ring; otherwise it makes the same share of its rows as the last task
  };

  std::vector<Link> links;

  double cycles() const;
  /// The slices of a link that the last task's `slices` need. Unless they are all, the chain must keep its channels.
  Range slices_of(size_t link, Range slices) const;

  /// Calls `run(link, rows)` for each band that the last task's `rows` need, producers first. No row is computed twice.
  void walk(Range rows, FunctionRef<void(size_t link, Range rows)> run) const;

  /// Raises each internal link's entry of `needed` to the number of rows that its ring must hold for that walk.
  void measure_rings(Range rows, std::span<int64_t> needed) const;

 private:
  using Bounds = std::array<int64_t, max_length>;

  /// The row of a link that lies as far down as `row` of the last task.
  int64_t level_with(size_t link, int64_t row) const;
  /// For each link, all the rows that the walk computes.
  std::array<Range, max_length> totals(Range rows) const;
  /// How far each link must have come for the last task to reach row `end`.
  Bounds frontier(int64_t end) const;
};

}  // namespace sampan::cpu
