#include "weights.h"

namespace sampan::cuda {

Memory Weights::load(const Buffer& buffer, const kit::Value& value, Stream& stream) {
  // A view that depends on the shapes would add an entry for each of them.
  if (value.kind != SAMPAN_VALUE_CONSTANT || buffer.count != kit::count(value)) return pack(buffer, value, stream);
  const View& source = buffer.source;
  const std::lock_guard lock(mutex_);
  Memory& memory = packed_[{value.index, buffer.element, source.offset, source.shape, source.strides}];
  if (!memory) memory = pack(buffer, value, stream);
  return memory;
}

Memory Weights::upload(std::span<const std::byte> bytes, Stream& stream) {
  Memory memory = pool_.allocate(bytes.size());
  stream.upload(memory.get(), bytes.data(), bytes.size());
  stream.wait();
  return memory;
}

Memory Weights::pack(const Buffer& buffer, const kit::Value& value, Stream& stream) {
  const std::span bytes(static_cast<const std::byte*>(value.data), kit::byte_size(value));
  if (buffer.element == element_of(value) && buffer.source.is_row_major())
    return upload(bytes.subspan(buffer.source.offset * size_of(buffer.element), buffer.bytes()), stream);
  Memory memory = pool_.allocate(buffer.bytes());
  const Memory plain = upload(bytes, stream);

  const Plan plan{{{Buffer::Home::input, element_of(value), kit::count(value)}, buffer}, {}};
  Step step = copy_step(buffer.source, is_real(buffer.element));
  step.reads[0].buffer = 0;
  step.out = View::dense(1, buffer.source.shape, row_major(buffer.source.rank()));
  simplify(step.views());
  std::byte* const addresses[] = {plain.get(), memory.get()};
  stream.launch(encode(plan, step, addresses, {}));
  stream.wait();
  return memory;
}

}  // namespace sampan::cuda
