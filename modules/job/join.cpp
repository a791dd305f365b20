// Finding the job that this process belongs to.
module;
#include <memory>
export module belay.job.join;
export import belay.job.job;

export namespace belay::core {

// The job of whichever launcher started this process, or a job of one if none did.
std::unique_ptr<Job> join_job();

}  // namespace belay::core
