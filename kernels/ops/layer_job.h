// Picks the job that carries out a layer's algorithm.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/job.h"

namespace lw {

// Refers to a function of a job. Unlike a template's argument, it leaves one copy of the choice.
class JobVisitor {
 public:
  template <class Visit>
  JobVisitor(const Visit& visit)
      : visit_(&visit),
        call_([](const void* own, const Job& job) { (*static_cast<const Visit*>(own))(job); }) {}

  void operator()(const Job& job) const { call_(visit_, job); }

 private:
  const void* visit_;
  void (*call_)(const void*, const Job&);
};

// Builds the run's job, and calls visit(job).
void with_layer_job(const Machine& machine, const LayerRun& run, JobVisitor visit);

// Scratch memory that serves a thread for this run, whose job has `needed`, and for any with a
// smaller batch or image. Jobs in f32 see to that themselves, by reserving for their largest unit.
Index most_scratch_bytes(const Machine& machine, const LayerRun& run, Index needed);

}  // namespace lw
