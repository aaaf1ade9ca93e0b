// The two functions that the engine looks for, and the factory that they hand over.
#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/provider.h"

namespace lanewise::onnx {
namespace {

OrtStatus* offer_cpu(OrtEpFactory* self, const OrtHardwareDevice* const* devices, size_t count,
                     OrtEpDevice** offers, size_t room, size_t* offered) noexcept {
  *offered = 0;
  return guarded([&] {
    for (size_t i = 0; i < count && *offered < std::min<size_t>(room, 1); ++i) {
      if (Ort::GetApi().HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU) continue;
      Ort::KeyValuePairs metadata;
      metadata.Add("operators", operator_names().c_str());
      Ort::ThrowOnError(
          Ort::GetEpApi().CreateEpDevice(self, devices[i], metadata, nullptr, offers));
      *offered = 1;
    }
  });
}

// For the allocator, the data transfer and the stream, none of which the CPU needs.
template <class Result>
OrtStatus* give_none(Result** result) {
  *result = nullptr;
  return nullptr;
}

struct Factory : OrtEpFactory {
  bool takes_subgraphs;
};

// Earlier engines give the parts of different graphs the same name, and then cannot open the model.
bool can_take_subgraphs(const char* version) {
  char* rest = nullptr;
  const long major = std::strtol(version, &rest, 10);
  return major > 1 || (*rest == '.' && std::strtol(rest + 1, nullptr, 10) >= 26);
}

Factory make_factory(const char* engine_version) {
  Factory factory{{}, can_take_subgraphs(engine_version)};
  factory.ort_version_supported = ORT_API_VERSION;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Lanewise"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return lw_version(); };
  factory.GetSupportedDevices = offer_cpu;
  factory.CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                        const OrtLogger* logger, OrtEp** provider) noexcept {
    return guarded([&] {
      *provider = std::make_unique<Provider>(read_options(session), logger,
                                             static_cast<Factory*>(self)->takes_subgraphs)
                      .release();
    });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** result) noexcept { return give_none(result); };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** result) noexcept {
    return give_none(result);
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateSyncStreamForDevice =
      [](OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
         OrtSyncStreamImpl** result) noexcept { return give_none(result); };
  return factory;
}

}  // namespace
}  // namespace lanewise::onnx

// NOLINTBEGIN(readability-identifier-naming): the engine looks for these names.
extern "C" LW_API OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* engine,
                                               const OrtLogger* /*logger*/,
                                               OrtEpFactory** factories, size_t room,
                                               size_t* count) noexcept {
  using namespace lanewise::onnx;
  *count = 0;
  const OrtApi* api = engine->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return engine->GetApi(1)->CreateStatus(
        ORT_FAIL, "Lanewise was built for a later ONNX Runtime than this one");
  Ort::InitApi(api);
  return guarded([&] {
    require(room > 0, "the engine left no room for Lanewise's factory");
    factories[0] = std::make_unique<Factory>(make_factory(engine->GetVersionString())).release();
    *count = 1;
  });
}

extern "C" LW_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete static_cast<lanewise::onnx::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
