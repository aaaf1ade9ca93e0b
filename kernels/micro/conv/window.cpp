#include "kernels/micro/conv/depthwise.h"
#include "kernels/micro/conv/gather.h"
#include "kernels/micro/conv/narrow_groups.h"
#include "kernels/micro/conv/pool.h"
#include "kernels/micro/conv/stem.h"

namespace lw {

extern constinit const WindowKernels LW_TIER_SYMBOL(window) = {
    .max_pool = channelwise<MaxPoolTile>,
    .average_pool = channelwise<AveragePoolTile, float>,
    .lane_groups = {channelwise<LaneGroupTile<1>, Panels>, channelwise<LaneGroupTile<2>, Panels>,
                    channelwise<LaneGroupTile<4>, Panels>, channelwise<LaneGroupTile<8>, Panels>},
    .panel_groups = kVectorIsPanel ? channelwise<PanelGroupTile, Panels> : nullptr,
    .spread = channelwise<SpreadTile, Panels, Index>,
    .gather_products = gather<GatheredProduct>,
    .gather_maxima = gather<GatheredMaximum>,
    .gather_means = gather<GatheredMean>,
    .gather_by_transposing = gather_by_transposing,
    .stem = {{stem<1, 1>, stem<1, 2>}, {stem<2, 1>, stem<2, 2>}, {stem<3, 1>, stem<3, 2>}},
    .stem_pixels = kStemPixels,
    .depthwise = {{depthwise<3, 1>, depthwise<3, 2>},
                  {depthwise<5, 1>, depthwise<5, 2>},
                  {depthwise<7, 1>, depthwise<7, 2>}},
    .depthwise_pixels = kDepthwisePixels,
    .spread_channels = spread_channels,
};

}  // namespace lw
