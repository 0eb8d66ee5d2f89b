#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

namespace sampan::ocr {

/// The pixels from `begin` up to `end` in row `y`.
struct Run {
  int y;
  int begin;
  int end;
};

/// Finds the 8-connected regions of pixels that are not zero, in one pass down the rows, and holds only those that
/// reach the latest row. A `Region` has `add(run, values)` and `merge(other)`.
template <class Region>
class RegionScan {
 public:
  /// Passes the regions that ended above this row to `finish`. An empty row ends them all.
  template <class Finish>
  void add_row(std::span<const std::uint8_t> row, Finish finish) {
    runs_.clear();
    size_t first_near = 0;
    for (int begin = next_set(row, 0); begin < std::ssize(row);) {
      int end = begin + 1;
      while (end < std::ssize(row) && row[end] != 0) ++end;
      while (first_near < above_.size() && above_[first_near].end < begin) ++first_near;
      int label = none;
      for (size_t i = first_near; i < above_.size() && above_[i].begin <= end; ++i)
        label = join(label, above_[i].label);
      if (label == none) {
        label = static_cast<int>(open_.size());
        open_.push_back({.parent = label});
      }
      open_[label].region.add({y_, begin, end}, row.subspan(begin, end - begin));
      runs_.push_back({begin, end, label});
      begin = next_set(row, end);
    }

    continued_.clear();
    for (Labelled& run : runs_) {
      Open& open = open_[root(run.label)];
      if (open.successor == none) {
        open.successor = static_cast<int>(continued_.size());
        continued_.push_back({.region = std::move(open.region), .parent = open.successor});
      }
      run.label = open.successor;
    }
    for (int label = 0; label < std::ssize(open_); ++label) {
      if (open_[label].parent == label && open_[label].successor == none) finish(open_[label].region);
    }
    std::swap(open_, continued_);
    std::swap(above_, runs_);
    ++y_;
  }

 private:
  static constexpr int none = -1;

  struct Labelled {
    int begin;
    int end;
    int label;
  };
  struct Open {
    Region region = {};
    int parent = none;
    int successor = none;  ///< its label in the next row
  };

  static int next_set(std::span<const std::uint8_t> row, int x) {
    for (std::uint64_t eight = 0; x + 8 <= std::ssize(row); x += 8) {
      std::memcpy(&eight, &row[x], sizeof eight);
      if (eight != 0) break;
    }
    while (x < std::ssize(row) && row[x] == 0) ++x;
    return x;
  }

  int root(int label) {
    while (open_[label].parent != label) label = open_[label].parent = open_[open_[label].parent].parent;
    return label;
  }

  int join(int label, int other) {
    other = root(other);
    if (label == none || label == other) return other;
    open_[label].region.merge(open_[other].region);
    open_[other].parent = label;
    return label;
  }

  std::vector<Labelled> above_, runs_;
  std::vector<Open> open_, continued_;
  int y_ = 0;
};

}  // namespace sampan::ocr
