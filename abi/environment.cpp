// Starting and ending MPI, and what it runs on.
module;
#include <mpi.h>
#include <ctime>
#include <string>
#include <vector>
export module belay.abi.environment;
import belay.abi;
import belay.base.system;
import belay.check.checker;
import belay.comm.hardware;
import belay.comm.surroundings;

namespace belay::abi {
using namespace core;

enum class Stage { before_init, initialized, finalized };
Stage stage = Stage::before_init;

// Every level works. Reporting the one asked for lets libraries know what the program does.
int thread_level = MPI_THREAD_MULTIPLE;

}  // namespace belay::abi

export namespace belay::abi {

int init_thread(int* /*argc*/, char*** /*argv*/, int required) {
  if (stage != Stage::before_init) {
    fail(
        ErrorClass::other, "MPI_Init can be called only once in a process. {}",
        stage == Stage::initialized ? "Ask MPI_Initialized first." : "To start again, use MPI_Session_init.");
  }
  if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED && required != MPI_THREAD_SERIALIZED &&
      required != MPI_THREAD_MULTIPLE) {
    fail(ErrorClass::arg, "{} is not a thread level. Use one from MPI_THREAD_SINGLE to MPI_THREAD_MULTIPLE.",
         required);
  }
  runtime().open_world();
  if (Checker* checks = runtime().checker(); checks != nullptr && !runtime().has_sessions()) {
    checks->set_threading(required == MPI_THREAD_SINGLE       ? Threading::single
                          : required == MPI_THREAD_FUNNELED   ? Threading::funneled
                          : required == MPI_THREAD_SERIALIZED ? Threading::serialized
                                                              : Threading::multiple);
  }
  stage = Stage::initialized;
  return thread_level = required;
}

void init(int* argc, char*** argv) { init_thread(argc, argv, MPI_THREAD_SINGLE); }

void finalize() {
  if (stage != Stage::initialized) {
    fail(ErrorClass::other, "There is no MPI_Init for this call to end. Call each of the two once.");
  }
  stage = Stage::finalized;  // so that a delete callback cannot finalise too
  try {
    runtime().close_world();
  } catch (...) {
    if (runtime().world_open()) stage = Stage::initialized;
    throw;
  }
}

bool initialized() { return runtime().world_ever_opened(); }
bool finalized() { return initialized() && !runtime().world_open(); }
int query_thread() { return thread_level; }
bool is_thread_main() { return runtime().world_opened_by_this_thread(); }

void abort(Unchecked<Communicator> /*comm*/, int code) {
  runtime().die("MPI_Abort", text("error code {}", code), "The program has asked to end the job.", code);
}

// It is there for profiling layers to intercept.
void pcontrol(int /*level*/) {}

double wtime() { return monotonic_seconds(); }

double wtick() {
  timespec step{};
  ::clock_getres(CLOCK_MONOTONIC, &step);
  return static_cast<double>(step.tv_sec) + 1e-9 * static_cast<double>(step.tv_nsec);
}

std::string get_processor_name() { return host_name(); }

// For each type of resource, whether the process is bound within one of them.
Ref<Info> get_hw_resource_info() {
  auto info = make<Info>();
  for (const Resource& resource : bound_resources()) {
    info->set(resource.type, resource.instance != undefined ? "true" : "false");
  }
  return info;
}

}  // namespace belay::abi
