// Attributes: their keys, callbacks and order.
#include <array>
#include <vector>
#include "ranks.hpp"

namespace {

// The values of attributes point into this, so that a copy can be the next one.
std::array<int, 8> values{0, 1, 2, 3, 4, 5, 6, 7};

// The extra state of a key whose callbacks keep a record.
struct Record {
  std::vector<int> deleted;
  int refused = -1;  // the value that they fail on
};

template <class Handle>
int copy_next(Handle /*owner*/, int /*key*/, void* record, void* value, void* copy, int* flag) {
  if (*static_cast<int*>(value) == static_cast<Record*>(record)->refused) return MPI_ERR_IO;
  *static_cast<int**>(copy) = static_cast<int*>(value) + 1;
  *flag = 1;
  return MPI_SUCCESS;
}

template <class Handle>
int note_deletion(Handle /*owner*/, int /*key*/, void* value, void* state) {
  auto& record = *static_cast<Record*>(state);
  if (*static_cast<int*>(value) == record.refused) return MPI_ERR_IO;
  record.deleted.push_back(*static_cast<int*>(value));
  return MPI_SUCCESS;
}

// -99 if there is none.
int value_on(MPI_Comm comm, int key) {
  int* value = nullptr;
  int found = 0;
  OK(MPI_Comm_get_attr(comm, key, &value, &found));
  return found != 0 ? *value : -99;
}

struct TwoKeys {
  TwoKeys() {
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    for (int& key : keys) OK(MPI_Comm_create_keyval(copy_next, note_deletion, &key, &record));
    OK(MPI_Comm_set_attr(comm, keys[0], &values[0]));
    OK(MPI_Comm_set_attr(comm, keys[1], &values[4]));
  }
  TwoKeys(const TwoKeys&) = delete;
  TwoKeys& operator=(const TwoKeys&) = delete;
  ~TwoKeys() {
    record.refused = -1;
    for (MPI_Comm each : {comm, twin}) MPI_Comm_free(&each);
    for (int& key : keys) MPI_Comm_free_keyval(&key);
  }

  Record record;
  std::array<int, 2> keys{};
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm twin = MPI_COMM_NULL;
};

}  // namespace

TEST_CASE_FIXTURE(TwoKeys, "attributes are copied when a duplicate starts, and deleted in reverse order") {
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Comm_idup(comm, &twin, &request));
  OK(MPI_Comm_set_attr(comm, keys[0], &values[2]));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(value_on(twin, keys[0]) == 1);
  OK(MPI_Comm_free(&twin));
  OK(MPI_Comm_free(&comm));
  CHECK(record.deleted == std::vector{0, 5, 1, 2, 4});
}

TEST_CASE_FIXTURE(TwoKeys, "a callback that fails loses nothing") {
  record.refused = 4;
  FAILS(MPI_ERR_IO, MPI_Comm_dup(comm, &twin));
  CHECK(twin == MPI_COMM_NULL);
  CHECK(record.deleted == std::vector{1});
  FAILS(MPI_ERR_IO, MPI_Comm_set_attr(comm, keys[1], &values[6]));
  FAILS(MPI_ERR_IO, MPI_Comm_delete_attr(comm, keys[1]));
  FAILS(MPI_ERR_IO, MPI_Comm_free(&comm));
  CHECK(value_on(comm, keys[1]) == 4);
}

TEST_CASE_FIXTURE(TwoKeys, "a freed key works until its last attribute has gone") {
  const int key = keys[0];
  OK(MPI_Comm_free_keyval(&keys[0]));
  CHECK(keys[0] == MPI_KEYVAL_INVALID);
  CHECK(value_on(comm, key) == 0);
  OK(MPI_Comm_delete_attr(comm, key));
  CHECK(record.deleted == std::vector{0});
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(comm, key));
}

TEST_CASE_FIXTURE(TwoKeys, "a delete callback can use its communicator and change its attributes") {
  const auto meddle = [](MPI_Comm owner, int key, void* /*value*/, void* other) {
    OK(MPI_Barrier(owner));
    OK(MPI_Comm_delete_attr(owner, key));
    OK(MPI_Comm_free_keyval(&key));
    return MPI_Comm_delete_attr(owner, *static_cast<int*>(other));
  };
  int key = MPI_KEYVAL_INVALID;
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meddle, &key, keys.data()));
  OK(MPI_Comm_set_attr(comm, key, nullptr));
  OK(MPI_Comm_free(&comm));
  CHECK(record.deleted == std::vector{0, 4});
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_free_keyval(&key));
}

TEST_CASE_FIXTURE(TwoKeys, "the deprecated calls and the predefined callbacks work") {
  int copied = MPI_KEYVAL_INVALID;
  int dropped = MPI_KEYVAL_INVALID;
  OK(MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &copied, nullptr));
  OK(MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &dropped, nullptr));
  for (const int key : {copied, dropped}) OK(MPI_Attr_put(comm, key, &values[7]));
  OK(MPI_Comm_dup(comm, &twin));
  CHECK(value_on(twin, copied) == 7);
  CHECK(value_on(twin, dropped) == -99);
  void* value = nullptr;
  int found = 0;
  OK(MPI_Attr_get(twin, copied, &value, &found));
  CHECK((found == 1 && value == &values[7]));
  OK(MPI_Attr_delete(twin, copied));
  CHECK(value_on(twin, copied) == -99);
  for (int* key : {&copied, &dropped}) OK(MPI_Keyval_free(key));
}

TEST_CASE_FIXTURE(TwoKeys, "predefined attributes are read-only, and true") {
  CHECK(value_on(comm, MPI_HOST) == MPI_PROC_NULL);
  CHECK(value_on(comm, MPI_IO) == MPI_ANY_SOURCE);
  CHECK(value_on(comm, MPI_APPNUM) == 0);
  CHECK(value_on(comm, MPI_UNIVERSE_SIZE) >= size_of());
  CHECK(value_on(comm, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
  const int tag = value_on(comm, MPI_TAG_UB);
  MPI_Status status;
  OK(MPI_Sendrecv(nullptr, 0, MPI_INT, (rank_in() + 1) % size_of(), tag, nullptr, 0, MPI_INT, MPI_ANY_SOURCE,
                  MPI_ANY_TAG, comm, &status));
  CHECK(status.MPI_TAG == tag);
  for (int key : std::vector<int>{MPI_TAG_UB, MPI_WIN_BASE, MPI_KEYVAL_INVALID, -1, 123456789}) {
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(comm, key, nullptr));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(comm, key));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_free_keyval(&key));
  }
}

TEST_CASE_FIXTURE(TwoKeys, "datatypes have keys of their own") {
  int key = MPI_KEYVAL_INVALID;
  OK(MPI_Type_create_keyval(copy_next, note_deletion, &key, &record));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(comm, key, nullptr));
  FAILS(MPI_ERR_KEYVAL, MPI_Type_set_attr(MPI_INT, keys[0], nullptr));
  OK(MPI_Type_set_attr(MPI_INT, key, &values[2]));
  MPI_Datatype copy = MPI_DATATYPE_NULL;
  OK(MPI_Type_dup(MPI_INT, &copy));
  int* value = nullptr;
  int found = 0;
  OK(MPI_Type_get_attr(copy, key, &value, &found));
  CHECK(value == &values[3]);
  OK(MPI_Type_free(&copy));
  OK(MPI_Type_delete_attr(MPI_INT, key));
  CHECK(record.deleted == std::vector{3, 2});
  OK(MPI_Type_free_keyval(&key));
}
