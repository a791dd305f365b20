// Graphs of which each rank keeps only its own edges.
module;
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>
module belay.comm.topology;
import belay.base.fail;
import belay.collective.collective;
import belay.comm.constructors;

namespace belay::core {
namespace {

using Edge = DistributedGraph::Edge;
using EdgesByRank = std::map<Rank, std::vector<Edge>>;

// An edge to or from proc_null is allowed: a neighbourhood collective passes over its block.
void check_edges(const Communicator& parent, Edges edges) {
  require_intra(parent);
  for (const Edge edge : edges) {
    for (const Rank end : {edge.from, edge.to}) {
      if (end != proc_null) check_rank(parent.group(), end);
    }
    if (edge.weight < 0) {
      fail(ErrorClass::arg, "The edge from {} to {} has weight {}. Use 0 or more.", edge.from, edge.to,
           edge.weight);
    }
  }
}

Data bytes_of(std::vector<Edge>& edges) {
  return raw_bytes(edges.data(), std::ssize(edges) * Bytes{sizeof(Edge)});
}

// A reduction tells each rank how many will write to it, so only ranks with something to say make contact.
EdgesByRank deliver(const Communicator& communicator, EdgesByRank outgoing) {
  Engine& engine = communicator.engine();
  std::vector<int> writes(communicator.size());
  for (const auto& [rank, edges] : outgoing) writes[rank] = 1;
  int writers = 0;
  const Data result{reinterpret_cast<std::byte*>(&writers), 1, &predefined_type(Predefined::int_)};
  run_collective(engine, communicator,
                 Collective::reduce_scatter(writes.data(), result, predefined_reduction(Operator::sum)));

  const Tag tag = communicator.next_collective_tag();
  const auto at = [tag](Rank rank) { return Address{.rank = rank, .tag = tag, .lane = Lane::collective}; };
  std::vector<Ref<Request>> requests;
  for (auto& [rank, edges] : outgoing)
    requests.push_back(engine.send(communicator, bytes_of(edges), at(rank)));
  EdgesByRank incoming;
  for (; writers > 0; --writers) {
    Ref<Message> message;
    engine.wait_until(
        [&] { return static_cast<bool>(message = engine.claim(communicator, at(any_source))); });
    std::vector<Edge>& edges = incoming[message->status.source];
    edges.resize(message->status.bytes / sizeof(Edge));
    requests.push_back(engine.receive(*message, bytes_of(edges)));
  }
  for (const Ref<Request>& request : requests) {
    if (request) engine.wait(*request);
  }
  return incoming;
}

}  // namespace

void DistributedGraph::add_incoming(Edge edge) {
  sources.push_back(edge.from);
  if (weighted) source_weights.push_back(edge.weight);
}

void DistributedGraph::add_outgoing(Edge edge) {
  destinations.push_back(edge.to);
  if (weighted) destination_weights.push_back(edge.weight);
}

Ref<Communicator> create_adjacent(const Communicator& parent, Edges incoming, Edges outgoing, bool weighted) {
  check_edges(parent, incoming);
  check_edges(parent, outgoing);
  auto graph = make<DistributedGraph>(weighted);
  for (const Edge edge : incoming) graph->add_incoming(edge);
  for (const Edge edge : outgoing) graph->add_outgoing(edge);
  Ref<Communicator> child = first_ranks(parent, parent.size());
  child->topology = std::move(graph);
  return child;
}

Ref<Communicator> create_distributed(const Communicator& parent, Edges edges, bool weighted) {
  check_edges(parent, edges);
  EdgesByRank outgoing;
  for (const Edge edge : edges) {
    outgoing[edge.from].push_back(edge);
    if (edge.to != edge.from) outgoing[edge.to].push_back(edge);
  }
  outgoing.erase(proc_null);

  Ref<Communicator> child = first_ranks(parent, parent.size());
  auto graph = make<DistributedGraph>(weighted);
  for (const auto& [writer, own] : deliver(*child, std::move(outgoing))) {
    for (const Edge edge : own) {
      if (edge.to == child->rank()) graph->add_incoming(edge);
      if (edge.from == child->rank()) graph->add_outgoing(edge);
    }
  }
  child->topology = std::move(graph);
  return child;
}

}  // namespace belay::core
