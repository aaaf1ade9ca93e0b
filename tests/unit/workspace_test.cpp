// An engine plans once, for its largest shape.
#include "dispatch/context.h"
#include "reference/random_cases.h"
#include "tests/support/any_layer.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Workspace);

LayerCase draw_case(int index, Random& random) {
  const int64_t size = random.between(1, 3);
  const int turn = index / 4;
  const std::vector<int32_t> formats = compressed_formats();
  switch (index % 4) {
    case 0: return random_layer(static_cast<Family>(turn % kFamilies), size, random);
    case 1:
      return random_integer_layer(kIntegerFamilies[turn % std::size(kIntegerFamilies)], size,
                                  random);
    case 2: return random_int16_layer(kInt16Families[turn % std::size(kInt16Families)], 1, random);
    default: return random_compressed_dense(formats[turn % formats.size()], size, random);
  }
}

Context planning_context(const char* isa, Random& random) {
  auto desc = make<lw_context_desc>();
  desc.isa = isa;
  desc.threads = random.pick({1, 1, 2, 7, 64});
  desc.flags = LW_CONTEXT_LAZY_THREADS;
  Context context(desc);
  context.get()->machine.caches = {32768, random.pick({128, 512, 2048}) * 1024};
  return context;
}

// Grows the batch or one axis at a time, mostly by little.
template <class Runnable>
void expect_no_fall(const Runnable& runnable, lw_run_desc run, int64_t rank, const Context& context,
                    Random& random) {
  run = without_pointers(run);
  std::ranges::fill(run.output_size, 0);
  run.batch = 0;
  size_t most = 0;
  for (int step = 0; step < 120; ++step) {
    const size_t size = runnable.plan(run, context).workspace_size;
    ASSERT_GE(size, most) << "at batch " << run.batch << " of " << run.input_size[0] << "x"
                          << run.input_size[1] << "x" << run.input_size[2] << ", on "
                          << context.threads() << " threads";
    most = size;
    const int64_t axis =
        step == 0 || rank == 0 || random.one_in(8) ? -1 : random.between(0, rank - 1);
    int64_t& grown = axis < 0 ? run.batch : run.input_size[axis];
    grown += random.one_in(4) ? random.between(1, grown / 2 + 1) : 1;
  }
}

TEST_P(Workspace, NeverFallsAsARandomLayersBatchOrImageGrows) {
  for (int i = 0; i < 240; ++i) {
    const LayerCase shape = draw_case(i, random);
    SCOPED_TRACE(shape.describe() + ' ' + shape.precision.describe());
    const AnyLayer layer(shape, random);
    expect_no_fall(layer.layer(), layer.run_desc(), std::ssize(shape.axes),
                   planning_context(GetParam().name, random), random);
  }
}

TEST_P(Workspace, NeverFallsForLayersThatAreBlocked) {
  const Precision int8{.weights = LW_WEIGHTS_S8, .input = LW_TYPE_U8, .output = LW_TYPE_U8};
  for (const Precision& precision : {Precision{}, kInt16, int8}) {
    for (LayerCase shape :
         {dense_case(1, 200, 4000), dense_case(1, 80, 33000), conv_case(1, 300, 90, 1),
          conv_case(1, 200, 130, 3), conv_case(1, 160, 160, 3, LW_CONV_AUTO)}) {
      shape.precision = precision;
      SCOPED_TRACE(shape.describe() + ' ' + precision.describe());
      const AnyLayer layer(shape, random);
      for (int i = 0; i < 6; ++i) {
        expect_no_fall(layer.layer(), layer.run_desc(), std::ssize(shape.axes),
                       planning_context(GetParam().name, random), random);
      }
    }
  }
}

TEST_P(Workspace, NeverFallsForAChain) {
  for (int i = 0; i < 60; ++i) {
    const RandomChain chain(i, random);
    SCOPED_TRACE(chain.describe());
    expect_no_fall(chain.chain(), chain.layers.front().run_desc(), chain.rank,
                   planning_context(GetParam().name, random), random);
  }
}

}  // namespace
}  // namespace lanewise::testing
