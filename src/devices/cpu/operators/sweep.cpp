#include "devices/cpu/operators/sweep.h"

#include <algorithm>

#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// Long rows are cut into slices of this many columns, for threads to share.
constexpr int64_t sweep_slice_columns = 4096;

/// The steps of one view in a plane, and between planes.
struct Walk {
  int64_t size;
  int64_t row_step, column_step;
  Strides outer;
};

struct Sweep {
  Shape outer;
  int64_t rows, columns;
  std::vector<Walk> walks;  // the inputs, then the output
  PlaneKernel kernel;

  /// `start(i)` is where view i has the plane's first element.
  template <class Start>
  void run(Range row_range, Range column_range, Start start) const {
    const auto corner = [&](size_t i) {
      return start(i) +
             (row_range.begin * walks[i].row_step + column_range.begin * walks[i].column_step) * walks[i].size;
    };
    const size_t out = walks.size() - 1;
    std::array<Matrix, max_sweep_inputs> in{};
    for (size_t i = 0; i < out; ++i) in[i] = {corner(i), walks[i].row_step, walks[i].column_step};
    kernel(in.data(), {row_range.size(), column_range.size(), corner(out), walks[out].row_step});
  }
};

/// Merges `axes`, outermost first, as far as all views allow, and takes the last two as the plane.
Sweep plan(std::span<const View> in, const View& out, const Axes& axes, PlaneKernel kernel) {
  Shape shape = permuted(out.shape, axes);
  std::vector<Strides> strides;
  for (const View& view : in) strides.push_back(permuted(view.strides, axes));
  strides.push_back(permuted(out.strides, axes));
  merge_axes(shape, strides);
  const auto add_axis = [&](bool innermost) {
    shape.insert(innermost ? shape.end() : shape.begin(), 1);
    for (Strides& s : strides) s.insert(innermost ? s.end() : s.begin(), 1);
  };
  if (shape.empty() || strides.back().back() != 1) add_axis(true);
  if (shape.size() < 2) add_axis(false);
  // When a copy transposes, the plane should hold the axis along which its source is contiguous.
  const auto along = static_cast<size_t>(std::ranges::find(strides[0], 1) - strides[0].begin());
  const auto make_rows = [&](size_t axis) {
    std::swap(shape[axis], shape.end()[-2]);
    for (Strides& s : strides) std::swap(s[axis], s.end()[-2]);
  };
  // Short rows that take every second or third element gain less from that than their many calls cost.
  const bool is_woven = strides[0].back() <= 3 && shape.back() <= 256;
  if (along + 2 < shape.size() && strides[0].back() > 1 && !is_woven) make_rows(along);
  // A call costs more than a tiny plane does.
  constexpr int64_t tiny_plane = 64;
  if (shape.end()[-2] * shape.back() <= tiny_plane)
    make_rows(std::max_element(shape.begin(), shape.end() - 1) - shape.begin());
  Sweep sweep{{shape.begin(), shape.end() - 2}, shape.end()[-2], shape.back(), {}, std::move(kernel)};
  for (size_t i = 0; i < strides.size(); ++i) {
    const Strides& s = strides[i];
    sweep.walks.push_back(
        {(i < in.size() ? in[i] : out).element_size(), s.end()[-2], s.back(), {s.begin(), s.end() - 2}});
  }
  return sweep;
}

const Place& place_of(const Part& part, size_t i, size_t inputs) { return i < inputs ? part.reads[i] : part.writes[0]; }

/// One plane for each row of a channels-last image, so that the task can join a chain.
Task image_task(const Binder& binder, std::span<const View> in, const View& out, PlaneKernel kernel) {
  Task task{.writes = {binder.by_image(out)}, .images = out.shape[0], .rows = out.shape[2]};
  task.granule = granule_for(least_band_elements, out.shape[1] * out.shape[3]);
  std::array<int64_t, max_sweep_inputs + 1> row_bytes{};
  for (size_t i = 0; i <= in.size(); ++i) {
    const View& view = i < in.size() ? in[i] : out;
    row_bytes[i] = view.strides[2] * view.element_size();
    if (i < in.size()) task.reads.push_back(binder.by_image(view));
  }
  task.run = [sweep = plan(in, out, {3, 1}, std::move(kernel)), row_bytes, inputs = in.size()](const Part& part) {
    for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
      sweep.run({0, sweep.rows}, {0, sweep.columns}, [&](size_t i) {
        const Place& place = place_of(part, i, inputs);
        return place.data + place.row(y) * row_bytes[i];
      });
    }
  };
  return task;
}

Task flat_task(std::span<const View> in, const View& out, PlaneKernel kernel) {
  Sweep sweep = plan(in, out, out.order(), std::move(kernel));
  Task task{.writes = {Binder::whole(out)},
            .images = element_count(sweep.outer),
            .rows = sweep.rows,
            .slices = ceil_div(sweep.columns, sweep_slice_columns)};
  task.prefers_slices = task.slices > task.images * task.rows;
  for (const View& view : in) task.reads.push_back(Binder::whole(view));
  task.run = [sweep = std::move(sweep), inputs = in.size()](const Part& part) {
    const Range columns{part.slices.begin * sweep_slice_columns,
                        std::min(part.slices.end * sweep_slice_columns, sweep.columns)};
    sweep.run(part.rows, columns, [&](size_t i) {
      return place_of(part, i, inputs).data +
             offset_of(part.image, sweep.outer, sweep.walks[i].outer) * sweep.walks[i].size;
    });
  };
  return task;
}

}  // namespace

int innermost_axis(const View& view) {
  const Axes order = view.order();
  const auto found = std::find_if(order.rbegin(), order.rend(), [&](int axis) { return view.shape[axis] > 1; });
  return found != order.rend() ? *found : -1;
}

void add_sweep(Binder& binder, std::string_view name, std::span<const View> in, const View& out,
               double cycles_per_element, PlaneKernel kernel) {
  constexpr int64_t least_row_elements = 64;
  const auto walks_rows = [](const View& view) { return view.strides[3] <= 1 || view.strides[1] <= 1; };
  const bool by_rows = out.rank() == 4 && out.strides[1] == 1 && (out.shape[1] > 1 || out.strides[3] == 1) &&
                       out.shape[1] * out.shape[3] >= least_row_elements && !is_one_long_row(out) &&
                       std::ranges::all_of(in, walks_rows);
  Task task = by_rows ? image_task(binder, in, out, std::move(kernel)) : flat_task(in, out, std::move(kernel));
  task.kernel = name;
  task.cycles = static_cast<double>(out.count()) * cycles_per_element;
  binder.add(std::move(task));
}

}  // namespace sampan::cpu
