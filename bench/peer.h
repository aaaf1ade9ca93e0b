// Another library, to be timed beside this one.
#pragma once

#include <functional>
#include <memory>

#include "reference/problem.h"

namespace lanewise::bench {

// One way of computing a problem. All set-up is done by the time it exists.
struct Contender {
  std::string kernel;
  std::function<void()> run;
  std::function<reference::Tensor()> result;  // Of the latest run, in the problem's layout.
  double leeway = 0;                          // See Verdict::find_error.
  // Its 8-bit sums are known to saturate on some tiers, so a wrong result is marked and still
  // timed.
  bool may_be_wrong = false;
  // The problem that it solves, if that is only the nearest that it has to the one given.
  std::shared_ptr<const reference::Problem> stand_in = nullptr;
};

class Peer {
 public:
  virtual ~Peer() = default;

  virtual std::string name() const = 0;
  virtual std::string version() const = 0;
  // Every way that it offers, of which the fastest is timed. None if the problem is not its kind.
  virtual std::vector<Contender> prepare(const reference::Problem& problem) const = 0;
};

using Peers = std::vector<std::unique_ptr<Peer>>;

}  // namespace lanewise::bench
