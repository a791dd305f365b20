// The main function of the tests in ranks/. Every rank runs the same cases, in the same order, with
// MPI_THREAD_MULTIPLE, and with errors returned on MPI_COMM_WORLD and MPI_COMM_SELF.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <mpi.h>
#include <iostream>

namespace {

// A rank that has failed may have left a case early, and the others would wait for it.
struct EndJobOnFailure : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    ConsoleReporter::test_case_end(stats);
    std::cout.flush();
    if (!stats.testCaseSuccess) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);  // so that no case gets another's messages
  }

  void test_run_end(const doctest::TestRunStats& stats) override {
    if (stats.numTestCasesPassingFilters > 0) return;
    std::cout << "No test case matches the filters." << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};
DOCTEST_REGISTER_REPORTER("ranks", 1, EndJobOnFailure);

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  doctest::Context tests(argc, argv);
  tests.setOption("minimal", true);
  tests.addFilter("reporters", "ranks");
  const int result = tests.run();
  MPI_Finalize();
  return result;
}
