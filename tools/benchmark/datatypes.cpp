// One-way time for data that is not contiguous, with the same layout on both sides.
#include <cstddef>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

struct Piece {
  std::size_t first, bytes;
};

// `pieces` lists, in rising order, the bytes that the type covers. All others must be left alone.
double one_way(MPI_Datatype type, int count, const std::vector<Piece>& pieces) {
  MPI_Type_commit(&type);
  const Buffer buffer(pieces.back().first + pieces.back().bytes, rank());
  const int other = peer();
  const double seconds = seconds_per([&] {
    round_trip([&] { MPI_Send(buffer.data(), count, type, other, 0, MPI_COMM_WORLD); },
               [&] { MPI_Recv(buffer.data(), count, type, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
  });
  std::size_t gap = 0;
  for (const auto [first, bytes] : pieces) {
    expect(buffer.holds(rank(), gap, first - gap, gap) && buffer.holds(0, first, bytes, first));
    gap = first + bytes;
  }
  MPI_Type_free(&type);
  return seconds / 2;
}

std::vector<Piece> evenly_spaced(std::size_t count, std::size_t stride, std::size_t bytes) {
  std::vector<Piece> pieces(count);
  for (std::size_t i = 0; i < count; ++i) pieces[i] = {i * stride, bytes};
  return pieces;
}

double every_second_double() {
  constexpr int count = 64 * KiB / sizeof(double);
  MPI_Datatype type;
  MPI_Type_vector(count, 1, 2, MPI_DOUBLE, &type);
  return one_way(type, 1, evenly_spaced(count, 2 * sizeof(double), sizeof(double)));
}

// The hardest of the three faces: no two of its elements are neighbours in memory.
double face() {
  constexpr int side = 96;
  const int sizes[] = {side, side, side}, face_sizes[] = {side, side, 1}, starts[] = {0, 0, 0};
  MPI_Datatype type;
  MPI_Type_create_subarray(3, sizes, face_sizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  return one_way(type, 1, evenly_spaced(side * side, side * sizeof(double), sizeof(double)));
}

double structs() {
  struct Particle {
    double position[3];
    int id;
    char kind;
  };
  constexpr int count = 4096;
  const int lengths[] = {3, 1, 1};
  const MPI_Aint offsets[] = {offsetof(Particle, position), offsetof(Particle, id), offsetof(Particle, kind)};
  const MPI_Datatype members[] = {MPI_DOUBLE, MPI_INT, MPI_CHAR};
  MPI_Datatype type;
  MPI_Type_create_struct(3, lengths, offsets, members, &type);
  return one_way(type, count, evenly_spaced(count, sizeof(Particle), offsetof(Particle, kind) + 1));
}

double indexed_doubles() {
  constexpr int count = 8192;
  std::vector<int> places(count), lengths(count, 1);
  std::vector<Piece> pieces(count);
  unsigned random = 1;
  for (int i = 0; i < count; ++i) {
    random = random * 1664525 + 1013904223;
    places[i] = 4 * i + static_cast<int>((random >> 16) % 3);
    pieces[i] = {places[i] * sizeof(double), sizeof(double)};
  }
  MPI_Datatype type;
  MPI_Type_indexed(count, lengths.data(), places.data(), MPI_DOUBLE, &type);
  return one_way(type, 1, pieces);
}

}  // namespace

Cases datatype_cases() {
  return {{"every second double 64 KiB", every_second_double},
          {"face of 96^3 doubles", face},
          {"4096 structs", structs},
          {"8192 indexed doubles", indexed_doubles}};
}

}  // namespace benchmark
