// The C++ wrapper: layers and contexts free themselves, and a failure is an exception.
#include <iostream>
#include <lanewise/lanewise.hpp>

int main() try {
  const std::vector<float> weights = {1, 2, 3, -4, -5, -6};
  auto dense = lanewise::make<lw_dense_desc>();
  dense.input_channels = 3;
  dense.output_channels = 2;
  dense.weights = weights.data();
  dense.activation.kind = LW_ACTIVATION_RELU;
  const lanewise::Layer layer(dense);

  const lanewise::Context context("", 0);  // The best tier, on every CPU.
  const std::vector<float> input(3, 1);
  std::vector<float> output(2);
  auto run = lanewise::make<lw_run_desc>();
  run.batch = 1;
  run.input = input.data();
  run.output = output.data();
  layer.run(run, context);
  std::cout << output[0] << ' ' << output[1] << '\n';  // Prints 6 0

  run.batch = -1;
  layer.run(run, context);
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';  // Prints batch is -1; it must be at least 0
}
