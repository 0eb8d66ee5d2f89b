#include "formats/protobuf.h"

#include <cstring>

#include "base/check.h"

namespace sampan::formats::protobuf {
namespace {

std::string_view take(std::string_view& rest, std::uint64_t count) {
  require<ModelError>(count <= rest.size(), "the file is cut short or damaged: a protobuf field needs ", count,
                      " bytes, but only ", rest.size(), " follow");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take(rest, 1)[0]);
    value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
  fail<ModelError>("the file is damaged: a protobuf integer is longer than 10 bytes");
}

template <class Real>
double take_real(std::string_view& rest) {
  Real value = 0;
  std::memcpy(&value, take(rest, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace

bool Reader::next() {
  if (rest_.empty()) return false;
  const std::uint64_t tag = take_varint(rest_);
  number_ = tag >> 3U;
  wire_ = static_cast<Wire>(tag & 7U);
  require<ModelError>(number_ != 0, "the file is damaged: a protobuf field has the number 0");
  switch (wire_) {
    case Wire::varint: varint_ = take_varint(rest_); return true;
    case Wire::fixed64: payload_ = take(rest_, 8); return true;
    case Wire::fixed32: payload_ = take(rest_, 4); return true;
    case Wire::delimited: payload_ = take(rest_, take_varint(rest_)); return true;
  }
  fail<ModelError>("the file is damaged: protobuf field ", number_, " has the unknown wire type ", tag & 7U);
}

void Reader::require_wire(Wire wire) const {
  require<ModelError>(wire_ == wire, "the file is damaged: protobuf field ", number_, " has wire type ",
                      static_cast<int>(wire_), ", not ", static_cast<int>(wire));
}

std::int64_t Reader::integer() const {
  require_wire(Wire::varint);
  return static_cast<std::int64_t>(varint_);
}

double Reader::real() const {
  std::string_view rest = payload_;
  if (wire_ == Wire::fixed32) return take_real<float>(rest);
  require_wire(Wire::fixed64);
  return take_real<double>(rest);
}

std::string_view Reader::bytes() const {
  require_wire(Wire::delimited);
  return payload_;
}

void Reader::append_integers(std::vector<std::int64_t>& to) const {
  if (wire_ != Wire::delimited) return to.push_back(integer());
  for (std::string_view rest = payload_; !rest.empty();) to.push_back(static_cast<std::int64_t>(take_varint(rest)));
}

void Reader::append_floats(std::vector<double>& to) const {
  if (wire_ != Wire::delimited) return to.push_back(real());
  for (std::string_view rest = payload_; !rest.empty();) to.push_back(take_real<float>(rest));
}

void Reader::append_doubles(std::vector<double>& to) const {
  if (wire_ != Wire::delimited) return to.push_back(real());
  for (std::string_view rest = payload_; !rest.empty();) to.push_back(take_real<double>(rest));
}

}  // namespace sampan::formats::protobuf
