// Each constructor of datatypes and each way to measure and pack one, in both widths.
#include <array>
#include <numeric>
#include <vector>
#include "widths.hpp"

namespace {

using Ints = std::vector<int>;

struct Shapes {
  Shapes() { std::iota(places.begin(), places.end(), 0); }

  // The new type must pick these ints out of an array, and have an extent of `ints`.
  void picks(const Ints& expected, int ints, int code) {
    OK(code);
    OK(MPI_Type_commit(&type));
    const int bytes = static_cast<int>(4 * expected.size());
    Size size, room, packed, unpacked;
    OK(SIZED(MPI_Type_size, type, size));
    OK(SIZED(MPI_Pack_size, 1, type, MPI_COMM_SELF, room));
    Ints picked(expected.size()), back(places.size());
    OK(SIZED(MPI_Pack, places.data(), 1, type, picked.data(), bytes, packed, MPI_COMM_SELF));
    OK(SIZED(MPI_Unpack, picked.data(), bytes, unpacked, back.data(), 1, type, MPI_COMM_SELF));
    CHECK(picked == expected);
    CHECK(back[expected.back()] == expected.back());
    for (const Size& each : {size, room, packed, unpacked}) CHECK(each.value() == bytes);

    MPI_Aint first = 0, extent = 0;
    OK(SIZED(MPI_Type_get_extent, type, &first, &extent));
    CHECK(extent == 4 * ints);
    OK(SIZED(MPI_Type_get_true_extent, type, &first, &extent));
    CHECK((first == 4 * expected.front() && first + extent == 4 * expected.back() + 4));
    OK(MPI_Type_free(&type));
  }

  const bool large = each_width();
  Ints places = Ints(32);
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

}  // namespace

TEST_CASE_FIXTURE(Shapes, "each constructor picks its elements") {
  const Sizes lengths{1, 2}, starts{1, 4}, start_bytes{4, 16};
  const std::array<MPI_Datatype, 2> types{MPI_INT, MPI_2INT};
  picks({0, 1, 2}, 3, SIZED(MPI_Type_contiguous, 3, MPI_INT, &type));
  picks({0, 1, 2, 5, 6, 7}, 8, SIZED(MPI_Type_vector, 2, 3, 5, MPI_INT, &type));
  picks({0, 1, 2, 5, 6, 7}, 8, SIZED(MPI_Type_create_hvector, 2, 3, 20, MPI_INT, &type));
  picks({1, 4, 5}, 5, SIZED(MPI_Type_indexed, 2, lengths, starts, MPI_INT, &type));
  picks({1, 4, 5}, 5, SIZED(MPI_Type_create_hindexed, 2, lengths, start_bytes, MPI_INT, &type));
  picks({1, 4}, 4, SIZED(MPI_Type_create_indexed_block, 2, 1, starts, MPI_INT, &type));
  picks({1, 4}, 4, SIZED(MPI_Type_create_hindexed_block, 2, 1, start_bytes, MPI_INT, &type));
  picks({1, 4, 5, 6, 7}, 7, SIZED(MPI_Type_create_struct, 2, lengths, start_bytes, types.data(), &type));
  picks({0}, 3, SIZED(MPI_Type_create_resized, MPI_INT, -4, 12, &type));

  const Sizes whole{2, 7}, spreads{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks{1, 2}, grid{2, 2};
  picks({11, 12}, 14,
        SIZED(MPI_Type_create_subarray, 2, whole, lengths, starts, MPI_ORDER_C, MPI_INT, &type));
  picks({7, 8, 11, 12}, 14,
        SIZED(MPI_Type_create_darray, 4, 2, 2, whole, spreads, blocks, grid, MPI_ORDER_C, MPI_INT, &type));
}

TEST_CASE("external32 packs a long into four bytes") {
  const bool large = each_width();
  const long value = -2;
  long back = 0;
  std::array<unsigned char, 4> bytes{};
  MPI_Aint size = 0, packed = 0, unpacked = 0;
  OK(SIZED(MPI_Pack_external_size, "external32", 3, MPI_LONG, &size));
  OK(SIZED(MPI_Pack_external, "external32", &value, 1, MPI_LONG, bytes.data(), 4, &packed));
  OK(SIZED(MPI_Unpack_external, "external32", bytes.data(), 4, &unpacked, &back, 1, MPI_LONG));
  CHECK(bytes == std::array<unsigned char, 4>{0xff, 0xff, 0xff, 0xfe});
  CHECK((size == 12 && packed == 4 && unpacked == 4 && back == value));
}

TEST_CASE("a Fortran integer of a given range is decoded as that range") {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  int integers = -1, addresses = -1, types = -1, combiner = -1, range = -1, size = -1;
  OK(MPI_Type_create_f90_integer(12, &type));
  OK(MPI_Type_size(type, &size));
  OK(MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner));
  OK(MPI_Type_get_contents(type, 1, 0, 0, &range, nullptr, nullptr));
  CHECK(Ints{size, integers, addresses, types, combiner, range} ==
        Ints{8, 1, 0, 0, MPI_COMBINER_F90_INTEGER, 12});
}

TEST_CASE("the deprecated _x queries measure a type past 4 GiB") {
  constexpr MPI_Count many = MPI_Count{1} << 32;
  MPI_Datatype complex = MPI_DATATYPE_NULL, row = MPI_DATATYPE_NULL, padded = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_f90_complex(15, MPI_UNDEFINED, &complex));
  OK(MPI_Type_contiguous_c(many, complex, &row));
  OK(MPI_Type_create_resized_c(row, -many, 20 * many, &padded));
  MPI_Count size = 0, first = 0, extent = 0;
  OK(MPI_Type_size_x(padded, &size));
  OK(MPI_Type_get_extent_x(padded, &first, &extent));
  CHECK((size == 16 * many && first == -many && extent == 20 * many));
  OK(MPI_Type_get_true_extent_x(padded, &first, &extent));
  CHECK((first == 0 && extent == 16 * many));
  OK(MPI_Type_free(&padded));
  OK(MPI_Type_free(&row));
}
