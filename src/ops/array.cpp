// The storage is a small heap of 8-byte words: a header, then blocks that are only ever added. One block is the table,
// with the place of each item's record or 0. A record is the dtype, the rank, the shape and the elements.
#include "ops/array.h"

#include <algorithm>

#include "base/elements.h"
#include "ops/concat.h"

namespace sampan::ir {
namespace {

enum Header : std::uint8_t { used_words, item_count, table_place, table_size, header_words };

constexpr int64_t word = sizeof(int64_t);
/// How far past its end an array may be written.
constexpr int64_t max_gap = 1 << 20;

const int64_t* words(const Tensor& storage) { return reinterpret_cast<const int64_t*>(storage.bytes()); }
int64_t* words(Tensor& storage) { return reinterpret_cast<int64_t*>(storage.bytes()); }

/// Adds a block and returns its place.
int64_t add_block(Tensor& storage, int64_t size) {
  const int64_t place = storage.size() == 0 ? 0 : words(storage)[used_words];
  if ((place + size) * word > storage.size()) {
    Tensor larger(DType::uint8, {2 * (place + size) * word});
    copy_bytes(storage.bytes(), place * word, larger.bytes());
    storage = std::move(larger);
  }
  words(storage)[used_words] = place + size;
  return place;
}

ArrayView::Item item_at(const int64_t* record) {
  const auto dtype = static_cast<DType>(record[0]);
  const std::span shape(record + 2, static_cast<size_t>(record[1]));
  const auto* elements = reinterpret_cast<const std::byte*>(shape.data() + shape.size());
  return {dtype, shape, {elements, element_count(shape) * size_of(dtype)}};
}

int64_t record_words(size_t rank, size_t bytes) {
  return static_cast<int64_t>(2 + rank) + ceil_div(static_cast<int64_t>(bytes), word);
}

Type array_type() { return {DType::uint8, {Size::symbol()}}; }

void require_index(const Type& index) {
  require(is_integer(index.dtype) && !differ(index.count(), 1), "the index must be one integer, but is ", index);
}

/// Items may differ in their symbolic sizes.
Type with_fresh_symbols(const Type& item) {
  Type type(item.dtype, item.shape);
  for (Size& size : type.shape) {
    if (!size.is_number()) size = Size::symbol();
  }
  return type;
}

}  // namespace

int64_t only_integer(const Tensor& index) {
  require(index.size() == 1, "the index must be one integer, but has shape ", index.shape());
  int64_t number = 0;
  load(index, 0, 1, std::span(&number, 1));
  return number;
}

int64_t ArrayView::length() const { return storage_.size() == 0 ? 0 : words(storage_)[item_count]; }

ArrayView::Item ArrayView::at(int64_t index, const Type& type) const {
  require(index >= -length() && index < length(), "index ", index, " is out of range for an array of ", length(),
          " items");
  const int64_t* all = words(storage_);
  const int64_t place = all[all[table_place] + (index < 0 ? index + length() : index)];
  require(place != 0, "item ", index, " of the array was never written");
  const Item item = item_at(all + place);
  require(item.dtype == type.dtype && std::ranges::equal(item.shape, type.shape, std::not_fn(differ)), "item ", index,
          " of the array is ", item.dtype, item.shape, ", not ", type);
  return item;
}

void ArrayWrite::write(Tensor& storage, int64_t index, const Tensor& item) {
  const int64_t length = ArrayView(storage).length();
  require(index >= 0 && index <= length + max_gap, "index ", index, " is out of range for an array of ", length,
          " items");
  if (storage.size() == 0) {
    add_block(storage, header_words);
    std::fill(words(storage) + item_count, words(storage) + header_words, 0);
  }
  if (index >= words(storage)[table_size]) {
    const int64_t size = 2 * (index + 8);
    const int64_t place = add_block(storage, size);
    int64_t* all = words(storage);
    std::fill(std::copy_n(all + all[table_place], length, all + place), all + place + size, 0);
    all[table_place] = place;
    all[table_size] = size;
  }
  const int64_t entry = words(storage)[table_place] + index;
  const int64_t size = record_words(item.rank(), item.byte_size());
  int64_t place = words(storage)[entry];
  const ArrayView::Item old = place != 0 ? item_at(words(storage) + place) : ArrayView::Item{};
  if (place == 0 || record_words(old.shape.size(), old.bytes.size()) < size) place = add_block(storage, size);
  int64_t* all = words(storage);
  all[entry] = place;
  all[item_count] = std::max(length, index + 1);
  all[place] = static_cast<int64_t>(item.dtype());
  all[place + 1] = std::ssize(item.shape());
  int64_t* elements = std::ranges::copy(item.shape(), all + place + 2).out;
  copy_bytes(item.bytes(), item.byte_size(), reinterpret_cast<std::byte*>(elements));
}

Type ArrayWrite::infer(Types operands) const {
  require_index(operands[1]);
  return array_type();
}

std::vector<Tensor> ArrayWrite::compute(Tensors operands) const {
  Tensor storage = operands[0].clone();
  write(storage, only_integer(operands[1]), operands[2]);
  return {storage};
}

Type ArrayRead::infer(Types operands) const {
  require_index(operands[1]);
  return with_fresh_symbols(item);
}

std::vector<Tensor> ArrayRead::compute(Tensors operands) const {
  return {ArrayView(operands[0]).at(only_integer(operands[1]), item).borrow().clone()};
}

Type ArrayLength::infer(Types) const { return {DType::int64, {}}; }

std::vector<Tensor> ArrayLength::compute(Tensors operands) const {
  return {make_tensor<int64_t>(DType::int64, {}, {ArrayView(operands[0]).length()})};
}

Type ArraySlice::infer(Types operands) const {
  require_index(operands[1]);
  require_index(operands[2]);
  return array_type();
}

std::vector<Tensor> ArraySlice::compute(Tensors operands) const {
  const ArrayView array(operands[0]);
  const auto position = [&](int64_t index) { return index < 0 ? index + array.length() : index; };
  const Range range{position(only_integer(operands[1])), position(only_integer(operands[2]))};
  Tensor kept(DType::uint8, {0});
  for (int64_t i = 0; i < array.length(); ++i) {
    checkpoint();
    const bool is_inside = i >= range.begin && i < range.end;
    if (is_inside != drops) ArrayWrite::write(kept, ArrayView(kept).length(), array.at(i, item).borrow());
  }
  return {kept};
}

std::vector<Type> ArrayJoin::infer(Types) const {
  Type joined = with_fresh_symbols(item);
  if (stacks) joined.shape.insert(joined.shape.begin() + axis, 1);
  joined.shape[axis] = Size::symbol();
  return {joined, {DType::int32, {Size::symbol()}}};
}

std::vector<Tensor> ArrayJoin::compute(Tensors operands) const {
  const ArrayView array(operands[0]);
  std::vector<Tensor> parts;
  Shape sizes;
  for (int64_t i = 0; i < array.length(); ++i) {
    checkpoint();
    const Tensor part = array.at(i, item).borrow();
    Shape shape = part.shape();
    if (stacks) shape.insert(shape.begin() + axis, 1);
    sizes.push_back(shape[axis]);
    parts.push_back(part.reshaped(std::move(shape)));
  }
  const Tensor added = make_tensor(DType::int32, {array.length()}, sizes);
  if (!parts.empty()) return {Op(Concat{axis}).evaluate(parts)[0], added};
  const std::vector<Type> types = infer(Types({}));
  Shape empty;
  for (const Size& size : types[0].shape) empty.push_back(size.is_number() ? size.number() : 0);
  return {Tensor(item.dtype, empty), added};
}

}  // namespace sampan::ir
