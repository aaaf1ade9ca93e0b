// Structs that a later release has lengthened, and the rows that the library lists for its callers.
#include "api/entry.h"
#include "api/saved/format.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace {

struct First {
  size_t struct_size;
  int64_t one;
};
struct Second {
  size_t struct_size;
  int64_t one, two, three;
};
struct Today {
  size_t struct_size;
  int64_t one, two, three, four;
};

}  // namespace

template <>
constexpr auto lw::kReleasedSizes<Today> = std::array{sizeof(First), sizeof(Second)};

namespace lanewise::testing {
namespace {

// Only `size` bytes of it can be touched.
struct Shortened {
  explicit Shortened(size_t size) : memory(size, Edge::kEnd) {
    const Today whole{size, 1, 2, 3, 4};
    std::memcpy(memory.data(), &whole, size);
  }
  Today* get() const { return reinterpret_cast<Today*>(memory.data()); }

  Guarded memory;
};

TEST(Growth, EveryReleasedDescriptorIsFilledOutWithZeros) {
  using Fields = std::array<int64_t, 4>;
  for (const auto& [size, expected] : {std::pair{sizeof(First), Fields{1, 0, 0, 0}},
                                       {sizeof(Second), {1, 2, 3, 0}},
                                       {sizeof(Today), {1, 2, 3, 4}}}) {
    const Shortened given(size);
    const Today* desc = given.get();
    lw::Entry<Today> entry;
    ASSERT_EQ(entry.read("desc", desc), LW_OK);
    EXPECT_EQ((Fields{desc->one, desc->two, desc->three, desc->four}), expected);
  }
}

TEST(Growth, AResultGetsWhatItHasRoomFor) {
  for (const size_t size : {sizeof(First), sizeof(Second), sizeof(Today)}) {
    const Shortened given(size);
    lw::Result<Today> result;
    ASSERT_EQ(result.open("info", given.get()), LW_OK);
    *result = {0, 5, 6, 7, 8};
    ASSERT_EQ(result.commit(), LW_OK);
    const Today expected{size, 5, 6, 7, 8};
    EXPECT_EQ(std::memcmp(given.get(), &expected, size), 0);
  }
}

TEST(Growth, ASizeThatNoReleaseHadIsRefused) {
  const Shortened given(24);
  const Today* desc = given.get();
  EXPECT_EQ(lw::Entry<Today>().read("desc", desc), LW_INVALID_ARGUMENT);
  EXPECT_STREQ(lw_last_error(), "desc->struct_size is 24; set it to sizeof *desc");
  EXPECT_EQ(lw::Result<Today>().open("info", given.get()), LW_INVALID_ARGUMENT);
}

TEST(Growth, TheFirstReleasesFormatsAreSavedInItsVersion) {
  Random random(1);
  const LayerProblem problem(dense_case(1, 20, 64), random);
  for (const int32_t format : {LW_WEIGHTS_F32, LW_WEIGHTS_S8, LW_WEIGHTS_F16, LW_WEIGHTS_BF16,
                               LW_WEIGHTS_Q8_0, LW_WEIGHTS_Q4_0, LW_WEIGHTS_NBITS4}) {
    lw_dense_desc desc = problem.dense_desc();
    desc.quantization.weight_format = format;
    lw::Preamble preamble{};
    std::memcpy(&preamble, Layer(desc).to_bytes().data(), sizeof preamble);
    EXPECT_EQ(preamble.version, 1) << format;
  }
}

TEST(WeightFormats, EachRowDescribesItsLayers) {
  const std::vector<lw_weight_format_info> formats = weight_formats();
  EXPECT_STREQ(formats.at(LW_WEIGHTS_Q4_0).name, "q4_0");
  EXPECT_EQ(formats[LW_WEIGHTS_Q4_0].bytes, 18);
  EXPECT_EQ(formats.at(LW_WEIGHTS_NBITS4).max_block_size, 256);
  EXPECT_EQ(formats[LW_WEIGHTS_U8].kept_as, LW_WEIGHTS_S8);
  Random random(1);
  const LayerProblem problem(dense_case(1, 20, 512), random);
  for (const int32_t format : compressed_formats()) {
    lw_dense_desc desc = problem.dense_desc();
    desc.quantization.weight_format = format;
    desc.quantization.block_size = static_cast<int32_t>(formats[format].max_block_size);
    const std::vector<unsigned char> saved = Layer(desc).to_bytes();
    EXPECT_STREQ(Layer::from_bytes(saved.data(), saved.size()).info().weight_format,
                 formats[format].name);
  }
  auto info = make<lw_weight_format_info>();
  EXPECT_EQ(lw_weight_format_query(std::ssize(formats), &info), LW_UNSUPPORTED);
  EXPECT_EQ(lw_weight_format_query(-1, &info), LW_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace lanewise::testing
