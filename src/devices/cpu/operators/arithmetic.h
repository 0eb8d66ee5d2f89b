// A product has two halves. Its frame, which is the operator for matrices or that for direct convolution, owns the
// geometry, the task and how threads share it. Its arithmetic packs B, stages A, multiplies, and says what that costs.
#pragma once

#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"

namespace sampan::cpu {

/// A right-hand operand that is known at loading. The matrices of a grouped convolution lie one after another.
struct StoredMatrices {
  Matrix first;
  DType dtype;
  int64_t depth, columns;
  int64_t groups = 1;

  Matrix of_group(int64_t group) const {
    return {static_cast<const std::byte*>(first.data) + group * depth * columns * size_of(dtype), first.row_step,
            first.column_step};
  }
};

/// The products of one task.
struct ProductSizes {
  int64_t rows;  ///< the most of one call
  int64_t depth;
  int64_t columns;  ///< of one group
  int64_t groups;
  int64_t results;  ///< of all calls
  Matrix fed = {};  ///< the steps of a B that is not stored
};

/// The part of B that one call takes.
struct RightPart {
  Range panels;  ///< within the group
  int64_t group = 0;
  const std::byte* fed = nullptr;
};

class Arithmetic {
 public:
  struct Plan {
    int64_t tile_rows, panel_columns;
    bool stages_rows;  ///< each call pays for its rows once, however few its panels
    /// The Gemm has A, the sizes of one group, and where the first group's results go.
    std::function<void(Gemm, const RightPart&, const Part&)> multiply;
  };

  virtual ~Arithmetic() = default;

  /// What a kernel's name starts with.
  virtual std::string_view prefix() const { return ""; }
  /// A stack of matrices that are not stored, in the form that `multiply` reads.
  virtual View prepared(Binder&, const View& fed) const { return fed; }
  /// Gives a task, whose `flops` are set, its estimates and the start of its scratch. An arithmetic of bytes also
  /// appends to its reads, first the zero point of A.
  virtual Plan plan(Binder& binder, Task& task, const ProductSizes& sizes) const = 0;
  /// A function that gives the stored matrices back as [groups x columns, depth], if their packed form is exact.
  virtual std::function<Tensor()> unpacker() const { return nullptr; }
};

/// Makes each panel of each group a slice of the task.
void slice_by_panels(Task& task, const ProductSizes& sizes, const Arithmetic::Plan& plan);

/// `narrow` is as PackedMatrix takes it.
std::unique_ptr<Arithmetic> packed_arithmetic(const Kernels& kernels, const StoredMatrices& stored, const Tile* narrow,
                                              StoredEpilogue epilogue);
/// For float32 weights of up to four columns, which `weights` holds one after another.
std::unique_ptr<Arithmetic> narrow_arithmetic(Tensor weights, StoredEpilogue epilogue);
/// For floats that are read where they lie or packed a block at a time, whichever costs less.
std::unique_ptr<Arithmetic> fed_arithmetic(DType dtype, StoredEpilogue epilogue);

}  // namespace sampan::cpu
