// A reader of the protobuf wire format that copies nothing and never leaves its buffer. Damage is a ModelError.
//
//   for (protobuf::Reader field(message); field.next();) {
//     if (field.number() == 1) name = field.bytes();
//   }
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sampan::formats::protobuf {

class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  /// Moves to the next field; false at the end of the message. A field that is not asked for is skipped.
  bool next();
  std::uint64_t number() const { return number_; }

  /// An int32, int64, bool or enum.
  std::int64_t integer() const;
  /// A float or a double.
  double real() const;
  /// A string, bytes or a nested message.
  std::string_view bytes() const;

  /// Append one element of a repeated field, or all of them if it is packed.
  void append_integers(std::vector<std::int64_t>& to) const;
  void append_floats(std::vector<double>& to) const;
  void append_doubles(std::vector<double>& to) const;

 private:
  enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  void require_wire(Wire wire) const;

  std::string_view rest_;
  std::uint64_t number_ = 0;
  Wire wire_ = Wire::varint;
  std::uint64_t varint_ = 0;
  std::string_view payload_;
};

}  // namespace sampan::formats::protobuf
