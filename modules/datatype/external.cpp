// The standard's portable representation, external32: big-endian, with a fixed width for each type.
module;
#include <array>
#include <cstddef>
#include <span>
#include <vector>
export module belay.datatype.external;
export import belay.datatype.data;

export namespace belay::core {

Bytes external_size(const Datatype& type, Count count);

// Converts data in one direction and in order. Each span is the next part of its external form, and may end
// inside a number.
class ExternalStream {
 public:
  explicit ExternalStream(Data data) : data_(data), pending_{{data.type, data.count}} {}

  // A value too wide for its external type, such as a long past 32 bits, raises MPI_ERR_CONVERSION.
  void pack(std::span<std::byte> out);
  void unpack(std::span<const std::byte> in);
  // The native size of the numbers that are complete.
  [[nodiscard]] Bytes converted() const { return converted_; }

 private:
  struct Pending {
    const Datatype* type;
    Count copies;
    Count block = 0;
  };

  void find_stretch();
  [[nodiscard]] Count whole_scalars_in(Bytes size) const;
  void encode_next(Count scalars, std::byte* external) const;
  void decode_next(Count scalars, const std::byte* external) const;
  void pass(Count scalars);

  Data data_;
  std::vector<Pending> pending_;
  const TypeFacts* facts_ = nullptr;  // of the current stretch of one basic type
  Count scalars_ = 0;                 // that are left of it
  Bytes converted_ = 0;
  std::array<std::byte, 16> torn_{};  // a scalar that lies in several spans
  Bytes torn_done_ = 0;
};

// Raises the error that packing would.
void require_convertible(Data data);

}  // namespace belay::core
