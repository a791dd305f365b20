// The job of a program that no launcher started.
module;
#include <map>
#include <string>
#include <string_view>
export module belay.job.alone;
export import belay.job.job;

export namespace belay::core {

class Alone final : public Job {
 public:
  explicit Alone(Place place = {}) : Job(place) {}

  void put(std::string_view key, std::string_view value) override { values_[std::string(key)] = value; }
  std::string get(Process /*owner*/, std::string_view key) override { return values_.at(std::string(key)); }
  void enter_barrier() override {}
  bool barrier_passed() override { return true; }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace belay::core
