// Turns a JPEG or PNG into what an ImageNet model expects.
#pragma once

#include <cstdint>
#include <vector>

constexpr int64_t kPhotoSide = 224;

// The central square, resized and normalised: [kPhotoSide, kPhotoSide, 3].
std::vector<float> load_photo(const char* path);
