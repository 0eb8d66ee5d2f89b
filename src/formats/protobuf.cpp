#include "formats/protobuf.h"

#include <cstring>
#include <tuple>

#include "base/check.h"

namespace sampan::formats::protobuf {
namespace {

void require_room(std::uint64_t count, std::uint64_t room) {
  require<ModelError>(count <= room, "the file is cut short or damaged: a protobuf field needs ", count,
                      " bytes, but only ", room, " follow");
}

void require_wire(std::uint64_t number, Wire wire, Wire wanted) {
  require<ModelError>(wire == wanted, "the file is damaged: protobuf field ", number, " has wire type ",
                      static_cast<int>(wire), ", not ", static_cast<int>(wanted));
}

/// The number and wire type of a field.
std::pair<std::uint64_t, Wire> split_tag(std::uint64_t tag) {
  const std::uint64_t number = tag >> 3U;
  const auto wire = static_cast<Wire>(tag & 7U);
  require<ModelError>(number != 0, "the file is damaged: a protobuf field has the number 0");
  require<ModelError>(wire <= Wire::delimited || wire == Wire::fixed32, "the file is damaged: protobuf field ", number,
                      " has the unknown wire type ", tag & 7U);
  return {number, wire};
}

template <class NextByte>
std::uint64_t decode_varint(NextByte next_byte) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint8_t byte = next_byte();
    value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
  fail<ModelError>("the file is damaged: a protobuf integer is longer than 10 bytes");
}

std::string_view take(std::string_view& rest, std::uint64_t count) {
  require_room(count, rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  return decode_varint([&] { return static_cast<std::uint8_t>(take(rest, 1)[0]); });
}

template <class Real>
double take_real(std::string_view& rest) {
  Real value = 0;
  take(rest, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

bool Reader::next() {
  if (rest_.empty()) return false;
  std::tie(number_, wire_) = split_tag(take_varint(rest_));
  switch (wire_) {
    case Wire::varint: varint_ = take_varint(rest_); break;
    case Wire::fixed64: payload_ = take(rest_, 8); break;
    case Wire::fixed32: payload_ = take(rest_, 4); break;
    case Wire::delimited: payload_ = take(rest_, take_varint(rest_)); break;
  }
  return true;
}

std::int64_t Reader::integer() const {
  require_wire(number_, wire_, Wire::varint);
  return static_cast<std::int64_t>(varint_);
}

double Reader::real() const {
  std::string_view rest = payload_;
  if (wire_ == Wire::fixed32) return take_real<float>(rest);
  require_wire(number_, wire_, Wire::fixed64);
  return take_real<double>(rest);
}

std::string_view Reader::bytes() const {
  require_wire(number_, wire_, Wire::delimited);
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

StreamReader::StreamReader(ByteStream& stream, std::uint64_t size)
    : stream_(stream), end_(position() + size), field_end_(position()) {}

std::uint64_t StreamReader::read_varint() {
  return decode_varint([&] {
    require_room(1, end_ - position());
    return stream_.read_number<std::uint8_t>();
  });
}

bool StreamReader::next() {
  if (position() < field_end_) stream_.skip(field_end_ - position());
  if (position() == end_) return false;
  std::tie(number_, wire_) = split_tag(read_varint());
  std::uint64_t size = 0;
  switch (wire_) {
    case Wire::varint: varint_ = read_varint(); break;
    case Wire::fixed64: size = 8; break;
    case Wire::fixed32: size = 4; break;
    case Wire::delimited: size = read_varint(); break;
  }
  require_room(size, end_ - position());
  field_end_ = position() + size;
  return true;
}

std::int64_t StreamReader::integer() const {
  require_wire(number_, wire_, Wire::varint);
  return static_cast<std::int64_t>(varint_);
}

float StreamReader::real() {
  require_wire(number_, wire_, Wire::fixed32);
  return stream_.read_number<float>();
}

std::string StreamReader::string() {
  require_wire(number_, wire_, Wire::delimited);
  return stream_.read_string(payload_size());
}

StreamReader StreamReader::message() {
  require_wire(number_, wire_, Wire::delimited);
  return {stream_, payload_size()};
}

std::uint64_t StreamReader::payload_size() const {
  if (wire_ == Wire::varint) require_wire(number_, wire_, Wire::delimited);
  return field_end_ - position();
}

void StreamReader::read_payload(std::byte* into) { stream_.read({into, payload_size()}); }

void StreamReader::append_integers(std::vector<std::int64_t>& to) {
  if (wire_ != Wire::delimited) return to.push_back(integer());
  const std::string packed = string();
  for (std::string_view rest = packed; !rest.empty();) to.push_back(static_cast<std::int64_t>(take_varint(rest)));
}

void StreamReader::append_floats(std::vector<double>& to) {
  if (wire_ != Wire::delimited) return to.push_back(real());
  const std::string packed = string();
  for (std::string_view rest = packed; !rest.empty();) to.push_back(take_real<float>(rest));
}

}  // namespace sampan::formats::protobuf
