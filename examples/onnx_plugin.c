/* Runs an ONNX model with one float input on Lanewise, through ONNX Runtime's C API.
 * usage: onnx_plugin PLUGIN MODEL
 * Build it with `cc onnx_plugin.c -lonnxruntime`. On Windows the two paths would be wide. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

/* These three steps are all that Lanewise adds to a program. */
static void use_lanewise(OrtEnv* env, OrtSessionOptions* options, const char* plugin) {
  const char* name = "LanewiseExecutionProvider";
  check(ort->RegisterExecutionProviderLibrary(env, name, plugin));

  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  check(ort->GetEpDevices(env, &devices, &count));

  const char* keys[] = {"threads"};
  const char* values[] = {"2"};
  check(ort->SetIntraOpNumThreads(options, 2));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), name) != 0) continue;
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys, values,
                                                        1));
  }
}

static float* floats_of(OrtValue* tensor, size_t* count) {
  void* data = NULL;
  check(ort->GetTensorSizeInBytes(tensor, count));
  check(ort->GetTensorMutableData(tensor, &data));
  *count /= sizeof(float);
  return data;
}

/* Full of ones. An axis whose size the model leaves open gets 1. */
static OrtValue* make_input(const OrtSession* session, OrtAllocator* allocator) {
  OrtTypeInfo* type = NULL;
  const OrtTensorTypeAndShapeInfo* shape = NULL;
  size_t rank = 0;
  check(ort->SessionGetInputTypeInfo(session, 0, &type));
  check(ort->CastTypeInfoToTensorInfo(type, &shape));
  check(ort->GetDimensionsCount(shape, &rank));
  int64_t sizes[rank + 1];
  check(ort->GetDimensions(shape, sizes, rank));
  ort->ReleaseTypeInfo(type);
  for (size_t i = 0; i < rank; ++i) sizes[i] = sizes[i] < 0 ? 1 : sizes[i];

  OrtValue* input = NULL;
  check(ort->CreateTensorAsOrtValue(allocator, sizes, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                    &input));
  size_t count = 0;
  float* values = floats_of(input, &count);
  for (size_t i = 0; i < count; ++i) values[i] = 1;
  return input;
}

int main(int count, char** arguments) {
  if (count != 3) return fputs("usage: onnx_plugin PLUGIN MODEL\n", stderr), 2;
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (ort == NULL) return 1; /* The engine has said that it is older than its headers. */
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  use_lanewise(env, options, arguments[1]);
  check(ort->CreateSession(env, arguments[2], options, &session));

  OrtAllocator* allocator = NULL;
  char* input_name = NULL;
  char* output_name = NULL;
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->SessionGetInputName(session, 0, allocator, &input_name));
  check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
  OrtValue* input = make_input(session, allocator);
  OrtValue* output = NULL;
  check(ort->Run(session, NULL, (const char* const*)&input_name, (const OrtValue* const*)&input, 1,
                 (const char* const*)&output_name, 1, &output));
  size_t size = 0;
  const float* values = floats_of(output, &size);
  for (size_t i = 0; i < size; ++i) printf("%.9g\n", values[i]);

  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  allocator->Free(allocator, output_name);
  allocator->Free(allocator, input_name);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
