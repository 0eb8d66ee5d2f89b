// A reader of the protobuf wire format that copies nothing and never leaves its buffer. Damage is a ModelError.
//
//   for (protobuf::Reader field(message); field.next();) {
//     if (field.number() == 1) name = field.bytes();
//   }
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/os/file.h"

namespace sampan::formats::protobuf {

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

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
  std::string_view rest_;
  std::uint64_t number_ = 0;
  Wire wire_ = Wire::varint;
  std::uint64_t varint_ = 0;
  std::string_view payload_;
};

/// The same for a message that is too large to hold in memory. A field's payload can be read only once.
class StreamReader {
 public:
  /// The message is the next `size` bytes of the stream.
  StreamReader(ByteStream& stream, std::uint64_t size);

  bool next();
  std::uint64_t number() const { return number_; }

  std::int64_t integer() const;
  float real();
  std::string string();
  /// A reader of a nested message. This one must not be used while that one is.
  StreamReader message();

  /// The size of bytes, or of fixed-width numbers whether they are packed or not.
  std::uint64_t payload_size() const;
  /// Reads those bytes.
  void read_payload(std::byte* into);

  void append_integers(std::vector<std::int64_t>& to);
  void append_floats(std::vector<double>& to);

 private:
  std::uint64_t position() const { return stream_.size() - stream_.remaining(); }
  std::uint64_t read_varint();

  ByteStream& stream_;
  std::uint64_t end_;
  std::uint64_t field_end_;
  std::uint64_t number_ = 0;
  Wire wire_ = Wire::varint;
  std::uint64_t varint_ = 0;
};

}  // namespace sampan::formats::protobuf
