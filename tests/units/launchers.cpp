// The parsers of host files and of both ends of PMI-1, on good input and on seeded mutations of it.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "../../tools/mpiexec/hosts.hpp"
#include "../../tools/mpiexec/pmi.hpp"
import belay.base.error;
import belay.job.pmi;

using namespace belay::launcher;
using namespace std::string_literals;

namespace {

constexpr unsigned mutants = 5000;

std::string mutated(std::string text, unsigned seed) {
  static const Words pieces{
      "\n", "\r",         " ",           "=",   ":",    "#",      "-",     "-1",
      "0",  "2147483647", "99999999999", "\0"s, "cmd=", "value=", "slots", std::string(5000, 'a')};
  std::minstd_rand random(seed * 2654435761U);
  for (auto edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
    const size_t at = random() % text.size();
    switch (random() % 5) {
      case 0: text[at] = static_cast<char>(random()); break;
      case 1: text.erase(at, 1 + random() % 8); break;
      case 2: text.insert(at, pieces[random() % pieces.size()]); break;
      case 3: text.insert(at, text.substr(random() % text.size(), random() % 40)); break;
      default: text.resize(at + random() % (text.size() - at));
    }
  }
  return text;
}

// A test of mutants proves little unless many get through and many do not.
void check_both_outcomes(unsigned accepted) {
  CHECK(accepted > mutants / 50);
  CHECK(accepted < mutants - mutants / 50);
}

Hosts hosts_in(std::string_view text) {
  Hosts hosts;
  add_host_lines(hosts, text, "hosts");
  return hosts;
}

// One end of a socket, which has been sent `text` and will be sent no more.
struct Connection {
  explicit Connection(const std::string& text) {
    REQUIRE(send(far.number(), text.data(), text.size(), 0) == std::ssize(text));
    shutdown(far.number(), SHUT_WR);
  }

  static std::array<int, 2> new_ends() {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    return ends;
  }

  std::array<int, 2> ends = new_ends();
  Descriptor near{ends[0]};
  Descriptor far{ends[1]};
};

// The replies to a job of one rank.
Words served(const std::string& requests) {
  Connection connection(requests);
  PmiServer server(1);
  server.add_rank(std::move(connection.near), 0);
  server.serve(0);
  std::string replies;
  connection.far.read_into(replies);
  return split(replies, "\n");
}

// The value that a rank gets, when its launcher replies so.
std::string value_got(const std::string& replies) {
  const Connection connection(replies);
  const std::unique_ptr<belay::core::Job> job = belay::core::join_pmi_job(connection.near.number(), 1, 2);
  CHECK(job->place().universe >= 2);
  job->put("key", "mine");
  job->barrier();
  std::string value = job->get(belay::core::Process{0}, "key");
  job->leave();
  return value;
}

}  // namespace

TEST_CASE("host files are read as people write them") {
  for (const char* text :
       {"a:4\nb.lan\n", "a:4\r\nb.lan", "a:4\rb.lan\r", "\uFEFFa slots=4\nb.lan slots=1\n",
        "# rack 1\n\n \ta:4 \t# new\n\n\nb.lan#old\n", "a\na\na\na\nb.lan\n", "a 4\nb.lan : 1\n",
        "a SLOTS = 4 max_slots=8\nb.lan cpu=1\n", "a max-slots=4\nb.lan\n"}) {
    INFO(std::string(text));
    CHECK(hosts_in(text) == Hosts{{"a", 4}, {"b.lan", 1}});
  }
  CHECK(hosts_in("me@10.0.0.1:2\nb\nme@10.0.0.1") == Hosts{{"me@10.0.0.1", 2}, {"b", 1}, {"me@10.0.0.1", 1}});
}

TEST_CASE("a line that is not one host is refused, with its number") {
  for (const std::string line :
       {"a b", "a,4", "a;b", "4", "-oProxyCommand=x", "a:0", "a:-1", "a:4x", "a:4:4",
        "a slots=", "a slots=four", "a:4 slots=2", "a port=22", "a[1-4]", "::1", ":", "a:99999999999"}) {
    CHECK_THROWS_WITH_AS(hosts_in("# hosts\r\n\r\n" + line), doctest::Contains("hosts, line 3: "), Failure);
  }
  CHECK_THROWS_WITH(hosts_in("# none\n"), "hosts names no host.");
  CHECK_THROWS_WITH(hosts_in("\xFF\xFE"
                             "a\0\n\0"s),
                    doctest::Contains("UTF-16"));
}

TEST_CASE("a mutated host file is refused, or gives hosts that read back the same") {
  unsigned accepted = 0;
  for (unsigned seed = 1; seed <= mutants; ++seed) {
    CAPTURE(seed);
    Hosts hosts;
    try {
      hosts = hosts_in(
          mutated("# rack\r\nnode1:4\n\nnode-2.lan slots=16 max_slots=32\nme@10.0.0.3 # new\n", seed));
    } catch (const Failure& failure) {
      CHECK(failure.exit_code == exit_usage);
      continue;
    }
    ++accepted;
    std::string plain;
    for (const Host& host : hosts) {
      CHECK((host.slots > 0 && host.name[0] != '-' &&
             host.name.find_first_of(" ,:#=;$\r\n") == std::string::npos));
      plain += host.name + ":" + std::to_string(host.slots) + "\n";
    }
    CHECK(hosts_in(plain) == hosts);
  }
  check_both_outcomes(accepted);
}

TEST_CASE("mpiexec answers each mutated request once, or ends the job") {
  const std::string requests =
      "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_appnum\ncmd=put kvsname=a key=k "
      "value=1 2\n"
      "cmd=barrier_in\ncmd=get kvsname=a key=k\ncmd=finalize\n";
  CHECK(served(requests).at(5) == "cmd=get_result rc=0 value=1 2");
  unsigned accepted = 0;
  for (unsigned seed = 1; seed <= mutants; ++seed) {
    CAPTURE(seed);
    const std::string mutant = mutated(requests, seed);
    try {
      const Words replies = served(mutant);
      CHECK(std::ssize(replies) == std::ranges::count(mutant, '\n'));
      CHECK(std::ranges::all_of(replies, [](const std::string& reply) { return reply.starts_with("cmd="); }));
      ++accepted;
    } catch (const Failure& failure) {
      CHECK(std::string_view(failure.what()).starts_with("rank 0 "));
    }
  }
  check_both_outcomes(accepted);
}

TEST_CASE("a rank takes mutated replies or raises an error, and never waits") {
  const std::string start =
      "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\ncmd=appnum appnum=0\ncmd=universe_size "
      "size=-1\n"
      "cmd=my_kvsname kvsname=kvs_1\ncmd=put_result rc=0 msg=success\ncmd=barrier_out\n";
  const auto with_value = [&](const std::string& digits) {
    return start + "cmd=get_result rc=0 msg=success value=" + digits + "\ncmd=finalize_ack\n";
  };
  CHECK(value_got(with_value("41ff00")) == "A\xFF\0"s);
  for (const char* digits : {"41f", "41-1", "4g"})
    CHECK_THROWS_AS(value_got(with_value(digits)), belay::Error);
  CHECK_THROWS_WITH(value_got(start + "cmd=barrier_out\n"), doctest::Contains("in place of get_result"));
  unsigned accepted = 0;
  for (unsigned seed = 1; seed <= mutants; ++seed) {
    CAPTURE(seed);
    try {
      value_got(mutated(with_value("41ff00"), seed));
      ++accepted;
    } catch (const belay::Error& error) {
      CHECK(std::string_view(error.what()).find("launcher") != std::string_view::npos);
    }
  }
  check_both_outcomes(accepted);
}
