#include "photo.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

std::vector<float> load_photo(const char* path) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(path, &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels)
    throw std::runtime_error(std::string("cannot read ") + path + ": " + stbi_failure_reason());

  // Each output is the mean of the pixels under it, which is the same on every machine.
  const int64_t side = std::min(width, height);
  const auto footprint = [&](int64_t i, int64_t size) {
    const int64_t margin = (size - side) / 2;
    return std::pair(margin + i * side / kPhotoSide,
                     margin + ((i + 1) * side + kPhotoSide - 1) / kPhotoSide);
  };
  constexpr double kMean[] = {0.485, 0.456, 0.406};
  constexpr double kDeviation[] = {0.229, 0.224, 0.225};
  std::vector<float> photo(kPhotoSide * kPhotoSide * 3);
  for (int64_t i = 0; i < std::ssize(photo); ++i) {
    const auto [top, bottom] = footprint(i / 3 / kPhotoSide, height);
    const auto [left, right] = footprint(i / 3 % kPhotoSide, width);
    double sum = 0;
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) sum += pixels.get()[(y * width + x) * 3 + i % 3];
    }
    const double level = sum / static_cast<double>(255 * (bottom - top) * (right - left));
    photo[i] = static_cast<float>((level - kMean[i % 3]) / kDeviation[i % 3]);
  }
  return photo;
}
