#include "kernels/micro/narrow_groups.h"
#include "kernels/micro/pool.h"
#include "kernels/micro/slide.h"

namespace lw {

extern constinit const WindowKernels LW_TIER_SYMBOL(window) = {
    .max_pool = channelwise<MaxPoolTile>,
    .average_pool = channelwise<AveragePoolTile>,
    .lane_groups = {channelwise<LaneGroupTile<1>>, channelwise<LaneGroupTile<2>>,
                    channelwise<LaneGroupTile<4>>, channelwise<LaneGroupTile<8>>},
    .spread = channelwise<SpreadTile>,
    .slide = {{slide<3, 1>, slide<3, 2>}, {slide<5, 1>, slide<5, 2>}, {slide<7, 1>, slide<7, 2>}},
    .slide_granule = kHasMasks ? 1 : kLanes,
};

}  // namespace lw
