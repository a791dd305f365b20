// Datatypes, packing and operations through the C interface. tests/units covers their layouts and kernels.
#include <array>
#include <climits>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <vector>
#include "ranks.hpp"

namespace {

using Ints = std::vector<int>;
using Addresses = std::vector<MPI_Aint>;
using Counts = std::vector<MPI_Count>;

MPI_Datatype every_second_int(int count) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Type_vector(count, 1, 2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

struct Decoded {
  int combiner = 0;
  Ints integers;
  Addresses addresses;
  Counts large_counts;
  std::vector<MPI_Datatype> types;

  bool operator==(const Decoded&) const = default;
};

Decoded decode_and_free(MPI_Datatype& type) {
  std::array<MPI_Count, 4> sizes{};
  auto& [integers, addresses, counts, types] = sizes;
  int combiner = 0;
  OK(MPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner));
  Decoded found{combiner, Ints(integers), Addresses(addresses), Counts(counts),
                std::vector<MPI_Datatype>(types)};
  OK(MPI_Type_get_contents_c(type, integers, addresses, counts, types, found.integers.data(),
                             found.addresses.data(), found.large_counts.data(), found.types.data()));
  OK(MPI_Type_free(&type));
  return found;
}

int count_deletion(MPI_Datatype /*type*/, int /*key*/, void* counter, void* /*state*/) {
  ++*static_cast<int*>(counter);
  return MPI_SUCCESS;
}

// Appends decimal digits, which is associative but not commutative.
template <class Length>
void append_digits(void* in, void* inout, Length* length, MPI_Datatype* type) {
  int size = 0;
  CHECK(MPI_Type_size(*type, &size) == MPI_SUCCESS);
  for (Length at = 0; at < *length * size / Length{sizeof(int)}; ++at) {
    int& right = static_cast<int*>(inout)[at];
    right = std::stoi(std::to_string(static_cast<int*>(in)[at]) + std::to_string(right));
  }
}

}  // namespace

TEST_CASE("MPI_Type_free refuses all but a live derived type") {
  FAILS(MPI_ERR_TYPE, MPI_Type_free(nullptr));
  MPI_Datatype f90 = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_f90_real(10, MPI_UNDEFINED, &f90));
  MPI_Datatype type = every_second_int(2);
  MPI_Datatype stale = type;
  OK(MPI_Type_free(&type));
  CHECK(type == MPI_DATATYPE_NULL);
  type = every_second_int(3);  // in the same slot
  for (MPI_Datatype bad : {MPI_DATATYPE_NULL, MPI_INT, MPI_DOUBLE_INT, f90, stale}) {
    MPI_Datatype variable = bad;
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&variable));
    CHECK(variable == bad);
  }
  OK(MPI_Type_free(&type));
}

TEST_CASE("messages complete after their datatypes are freed") {
  const int next = (rank_in() + 1) % size_of();
  const int previous = (rank_in() + size_of() - 1) % size_of();
  for (const int count : {3, 300'000}) {
    Ints sent(2 * count);
    std::iota(sent.begin(), sent.end(), rank_in());
    Ints received(2 * count, -1);
    Ints expected = received;
    for (int at = 0; at < 2 * count; at += 2) expected[at] = previous + at;

    std::array<MPI_Request, 2> requests{};
    MPI_Datatype type = every_second_int(count);
    OK(MPI_Irecv(received.data(), 1, type, previous, 0, MPI_COMM_WORLD, &requests[0]));
    OK(MPI_Type_free(&type));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    type = every_second_int(count);
    OK(MPI_Isend(sent.data(), 1, type, next, 0, MPI_COMM_WORLD, &requests[1]));
    OK(MPI_Type_free(&type));
    OK(MPI_Type_contiguous(1, MPI_CHAR, &type));  // would take over its memory
    OK(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE));
    OK(MPI_Type_free(&type));
    CHECK((received == expected));
  }
}

TEST_CASE("addresses work with MPI_BOTTOM") {
  static double in_data;
  in_data = rank_in() + 0.5;
  int on_stack = rank_in() + 7;
  Ints on_heap(2, rank_in() + 9);
  FAILS(MPI_ERR_ARG, MPI_Get_address(&on_stack, nullptr));

  Addresses places(3, -1);
  OK(MPI_Get_address(MPI_BOTTOM, places.data()));
  CHECK(places[0] == 0);
  OK(MPI_Get_address(&on_stack, &places[0]));
  OK(MPI_Get_address(&in_data, &places[1]));
  OK(MPI_Get_address(on_heap.data(), &places[2]));
  CHECK(MPI_Aint_add(places[0], MPI_Aint_diff(places[1], places[0])) == places[1]);
  const std::array types{MPI_INT, MPI_DOUBLE, MPI_INT};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_struct(3, Ints{1, 1, 2}.data(), places.data(), types.data(), &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD));
  OK(MPI_Type_free(&type));
  CHECK(on_stack == 7);
  CHECK(in_data == 0.5);
  CHECK(on_heap == Ints{9, 9});
}

TEST_CASE("each constructor's arguments can be read back") {
  const Ints lengths{1, 2};
  const Ints starts{4, 0};
  const Addresses offsets{16, -8};
  const std::vector one{MPI_INT};
  const std::vector two{MPI_INT, MPI_DOUBLE};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  const auto check = [&](int code, const Decoded& expected) {
    CAPTURE(expected.combiner);
    OK(code);
    CHECK(decode_and_free(type) == expected);
  };
  check(MPI_Type_dup(MPI_INT, &type), {MPI_COMBINER_DUP, {}, {}, {}, one});
  check(MPI_Type_contiguous(3, MPI_INT, &type), {MPI_COMBINER_CONTIGUOUS, {3}, {}, {}, one});
  check(MPI_Type_vector(3, 2, -5, MPI_INT, &type), {MPI_COMBINER_VECTOR, {3, 2, -5}, {}, {}, one});
  check(MPI_Type_create_hvector(3, 2, 40, MPI_INT, &type), {MPI_COMBINER_HVECTOR, {3, 2}, {40}, {}, one});
  check(MPI_Type_indexed(2, lengths.data(), starts.data(), MPI_INT, &type),
        {MPI_COMBINER_INDEXED, {2, 1, 2, 4, 0}, {}, {}, one});
  check(MPI_Type_indexed(0, nullptr, nullptr, MPI_INT, &type), {MPI_COMBINER_INDEXED, {0}, {}, {}, one});
  check(MPI_Type_create_hindexed(2, lengths.data(), offsets.data(), MPI_INT, &type),
        {MPI_COMBINER_HINDEXED, {2, 1, 2}, offsets, {}, one});
  check(MPI_Type_create_indexed_block(2, 3, starts.data(), MPI_INT, &type),
        {MPI_COMBINER_INDEXED_BLOCK, {2, 3, 4, 0}, {}, {}, one});
  check(MPI_Type_create_hindexed_block(2, 3, offsets.data(), MPI_INT, &type),
        {MPI_COMBINER_HINDEXED_BLOCK, {2, 3}, offsets, {}, one});
  check(MPI_Type_create_struct(2, lengths.data(), offsets.data(), two.data(), &type),
        {MPI_COMBINER_STRUCT, {2, 1, 2}, offsets, {}, two});
  check(MPI_Type_create_resized(MPI_INT, 4, -12, &type), {MPI_COMBINER_RESIZED, {}, {4, -12}, {}, one});
  check(MPI_Type_create_subarray(2, Ints{6, 7}.data(), lengths.data(), starts.data(), MPI_ORDER_C, MPI_INT,
                                 &type),
        {MPI_COMBINER_SUBARRAY, {2, 6, 7, 1, 2, 4, 0, MPI_ORDER_C}, {}, {}, one});

  check(MPI_Type_create_hvector_c(3, 2, 40, MPI_INT, &type), {MPI_COMBINER_HVECTOR, {}, {}, {3, 2, 40}, one});
  check(MPI_Type_create_struct_c(2, Counts{1, 2}.data(), Counts{16, -8}.data(), two.data(), &type),
        {MPI_COMBINER_STRUCT, {}, {}, {2, 1, 2, 16, -8}, two});
  check(MPI_Type_create_darray_c(4, 1, 1, Counts{99}.data(), Ints{MPI_DISTRIBUTE_CYCLIC}.data(),
                                 Ints{2}.data(), Ints{4}.data(), MPI_ORDER_FORTRAN, MPI_INT, &type),
        {MPI_COMBINER_DARRAY, {4, 1, 1, MPI_DISTRIBUTE_CYCLIC, 2, 4, MPI_ORDER_FORTRAN}, {}, {99}, one});
}

TEST_CASE("attributes follow dup and free, and a decoded type is freed on its own") {
  int key = MPI_KEYVAL_INVALID;
  int deletions = 0;
  OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, nullptr));
  MPI_Datatype inner = every_second_int(5);
  OK(MPI_Type_set_attr(inner, key, &deletions));
  MPI_Datatype outer = MPI_DATATYPE_NULL;
  OK(MPI_Type_dup(inner, &outer));
  MPI_Datatype decoded = decode_and_free(outer).types.at(0);
  CHECK(deletions == 1);
  CHECK(decode_and_free(decoded) == Decoded{MPI_COMBINER_VECTOR, {5, 1, 2}, {}, {}, {MPI_INT}});
  CHECK(deletions == 1);
  OK(MPI_Type_free(&inner));
  CHECK(deletions == 2);
  OK(MPI_Type_free_keyval(&key));
}

TEST_CASE("a size past an int is whole only in the large forms") {
  constexpr MPI_Count count = MPI_Count{INT_MAX} + 2;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Type_contiguous_c(count, MPI_SHORT, &type));
  int small = 0;
  MPI_Count large = 0;
  OK(MPI_Type_size(type, &small));
  OK(MPI_Type_size_c(type, &large));
  CHECK(small == MPI_UNDEFINED);
  CHECK(large == 2 * count);
  OK(MPI_Pack_size_c(3, type, MPI_COMM_WORLD, &large));
  CHECK(large == 6 * count);
  FAILS(MPI_ERR_TYPE, MPI_Type_get_envelope(type, &small, &small, &small, &small));
  OK(MPI_Type_free(&type));
}

TEST_CASE("bad arguments make no type") {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  const Ints two{2};
  FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
  FAILS(MPI_ERR_TYPE, MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type));
  FAILS(MPI_ERR_ARG, MPI_Type_contiguous(1, MPI_INT, nullptr));
  FAILS(MPI_ERR_COUNT, MPI_Type_indexed(1, Ints{-1}.data(), two.data(), MPI_INT, &type));
  FAILS(MPI_ERR_ARG, MPI_Type_indexed(1, nullptr, two.data(), MPI_INT, &type));
  FAILS(MPI_ERR_ARG,
        MPI_Type_create_subarray(1, two.data(), two.data(), two.data(), MPI_ORDER_C, MPI_INT, &type));
  FAILS(MPI_ERR_ARG, MPI_Type_create_f90_integer(99, &type));
  FAILS(MPI_ERR_TYPE, MPI_Type_get_contents(MPI_INT, 0, 0, 0, nullptr, nullptr, &type));
  MPI_Datatype vector = every_second_int(2);
  FAILS(MPI_ERR_ARG, MPI_Type_get_contents(vector, 2, 0, 1, Ints(2).data(), nullptr, &type));
  OK(MPI_Type_free(&vector));
  CHECK(type == MPI_DATATYPE_NULL);
}

TEST_CASE("predefined types are found by their properties, and types have names") {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 2, &type));
  CHECK(type == MPI_REAL2);
  OK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 4, &type));
  CHECK(type == MPI_COMPLEX4);
  OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type));
  CHECK(type == MPI_REAL8);
  OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type));
  CHECK(type == MPI_DOUBLE_INT);
  OK(MPI_Type_get_value_index(MPI_BYTE, MPI_INT, &type));
  CHECK(type == MPI_DATATYPE_NULL);

  const auto name_of = [](MPI_Datatype named) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = -1;
    OK(MPI_Type_get_name(named, name.data(), &length));
    return std::string(name.data(), length);
  };
  CHECK(name_of(MPI_DOUBLE_INT) == "MPI_DOUBLE_INT");
  CHECK(name_of(MPI_DATATYPE_NULL) == "MPI_DATATYPE_NULL");
  type = every_second_int(1);
  CHECK(name_of(type).empty());
  OK(MPI_Type_set_name(type, " halo  "));
  CHECK(name_of(type) == " halo");
  OK(MPI_Type_free(&type));
}

TEST_CASE("packing advances the position, and stops at the end of the buffer") {
  MPI_Datatype type = every_second_int(2);
  const Ints source{1, 2, 3};
  Ints packed(3);
  int position = 4;
  OK(MPI_Pack(source.data(), 1, type, packed.data(), 12, &position, MPI_COMM_WORLD));
  FAILS(MPI_ERR_TRUNCATE, MPI_Pack(source.data(), 1, MPI_CHAR, packed.data(), 12, &position, MPI_COMM_WORLD));
  CHECK(position == 12);
  CHECK(packed == Ints{0, 1, 3});

  Ints target(3, -1);
  position = 0;
  FAILS(MPI_ERR_BUFFER, MPI_Unpack(nullptr, 12, &position, target.data(), 1, type, MPI_COMM_WORLD));
  OK(MPI_Unpack(packed.data(), 12, &position, target.data(), 1, type, MPI_COMM_WORLD));
  FAILS(MPI_ERR_TRUNCATE, MPI_Unpack(packed.data(), 12, &position, target.data(), 1, type, MPI_COMM_WORLD));
  CHECK(target == Ints{0, -1, 1});

  std::array<std::uint8_t, 8> external{};
  MPI_Aint at = 0;
  FAILS(MPI_ERR_UNSUPPORTED_DATAREP,
        MPI_Pack_external("xdr", source.data(), 1, type, external.data(), 8, &at));
  OK(MPI_Pack_external("external32", source.data(), 1, type, external.data(), 8, &at));
  CHECK(external == std::array<std::uint8_t, 8>{0, 0, 0, 1, 0, 0, 0, 3});
  at = 0;
  OK(MPI_Unpack_external("external32", external.data(), 8, &at, target.data(), 1, type));
  CHECK(at == 8);
  CHECK(target == Ints{1, -1, 3});
  OK(MPI_Type_free(&type));
}

TEST_CASE("a local reduction puts inbuf on the left") {
  std::array<MPI_Op, 2> ops{};
  OK(MPI_Op_create(append_digits<int>, 0, &ops[0]));
  OK(MPI_Op_create_c(append_digits<MPI_Count>, 0, &ops[1]));
  const Ints in{1, 2};
  Ints inout{3, 4};
  for (MPI_Op& op : ops) {
    int commutes = -1;
    OK(MPI_Op_commutative(op, &commutes));
    CHECK(commutes == 0);
    OK(MPI_Reduce_local(in.data(), inout.data(), 2, MPI_INT, op));
    MPI_Op stale = op;
    OK(MPI_Op_free(&op));
    CHECK(op == MPI_OP_NULL);
    FAILS(MPI_ERR_OP, MPI_Op_free(&stale));
  }
  OK(MPI_Reduce_local_c(in.data(), inout.data(), 2, MPI_INT, MPI_SUM));
  FAILS(MPI_ERR_OP, MPI_Reduce_local(in.data(), inout.data(), 2, MPI_FLOAT, MPI_BAND));
  FAILS(MPI_ERR_BUFFER, MPI_Reduce_local(MPI_IN_PLACE, inout.data(), 2, MPI_INT, MPI_SUM));
  FAILS(MPI_ERR_BUFFER, MPI_Reduce_local(inout.data(), inout.data(), 2, MPI_INT, MPI_SUM));
  CHECK(inout == Ints{114, 226});
  MPI_Op op = MPI_SUM;
  FAILS(MPI_ERR_OP, MPI_Op_free(&op));
  FAILS(MPI_ERR_ARG, MPI_Op_create(nullptr, 1, &op));
}

TEST_CASE("a reduction completes after its operation and datatype are freed") {
  MPI_Op op = MPI_OP_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Op_create(append_digits<int>, 0, &op));
  OK(MPI_Type_contiguous(2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  // The ranks' digits in order must fit in an int.
  MPI_Comm few = MPI_COMM_NULL;
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank_in() / 9, 0, &few));
  Ints digits(2, rank_in(few) + 1);
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Iallreduce(MPI_IN_PLACE, digits.data(), 1, type, op, few, &request));
  OK(MPI_Op_free(&op));
  OK(MPI_Type_free(&type));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(digits == Ints(2, std::stoi(std::string("123456789", size_of(few)))));
  OK(MPI_Comm_free(&few));
}

// Shared memory passes its buffers to and fro, and must fall back on its ring when one side has them all.
TEST_CASE("scattered and plain messages arrive whole, whichever way the traffic leans") {
  const int partner = (rank_in() ^ 1) < size_of() ? rank_in() ^ 1 : rank_in();
  std::minstd_rand random(7);  // partners draw the same numbers
  const auto any_count = [&] { return static_cast<int>(random() % (std::size_t{2} << random() % 18)); };
  for (int round = 0; round < 60; ++round) {
    const std::array counts{any_count(), any_count()};
    const int sent = counts[rank_in() > partner ? 1 : 0];
    const int expected = counts[rank_in() < partner ? 1 : 0];
    const int stride = 1 + round % 2;
    Ints out(2 * static_cast<std::size_t>(sent) + 1);
    std::iota(out.begin(), out.end(), round + rank_in());
    Ints in(expected, -1);
    MPI_Datatype scattered = every_second_int(sent);
    OK(MPI_Sendrecv(out.data(), stride == 1 ? sent : 1, stride == 1 ? MPI_INT : scattered, partner, 0,
                    in.data(), expected, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Type_free(&scattered));
    int wrong = 0;
    for (int index = 0; index < expected; ++index)
      wrong += in[index] != round + partner + stride * index ? 1 : 0;
    CHECK(wrong == 0);
  }
}
