// Names the one symbol that a tier's object exports, such as product_avx2.
#pragma once

#define LW_TIER_SYMBOL(family) LW_JOIN(family, LW_TIER)
#define LW_JOIN(family, tier) LW_JOIN_EXPANDED(family, tier)
#define LW_JOIN_EXPANDED(family, tier) family##_##tier
