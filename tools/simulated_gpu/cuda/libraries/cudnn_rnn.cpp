// cuDNN's recurrent networks. PyTorch asks where each weight lies in one flat buffer, and how much
// the forward pass keeps for the backward one.
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "tools/simulated_gpu/cuda/libraries/cudnn.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuDNN's names.
namespace caulk::simulated_gpu {
namespace {

// As cudnnRNNMode_t.
enum class RnnCell { kRelu, kTanh, kLstm, kGru };

struct RnnBatch {
  std::size_t tokens = 0;
};

struct RnnMatrix {
  int rows = 0;
  int columns = 0;

  std::size_t elements() const {
    return static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns);
  }
};

// The flat buffer holds every matrix and then every bias, each by layer, direction and number.
// A pass is one direction of one layer. PyTorch always asks for two biases to a gate.
struct Rnn {
  RnnCell cell = RnnCell::kRelu;
  int type = 0;
  int directions = 1;
  int layers = 0;
  int inputs = 0;
  int hidden = 0;
  // Less than `hidden` if an LSTM projects its output.
  int outputs = 0;

  std::size_t bytes(std::size_t elements) const {
    constexpr int kFloat = 0, kDouble = 1;  // Of cudnnDataType_t. The others have 16 bits.
    return elements * (type == kFloat ? 4 : type == kDouble ? 8 : 2);
  }

  int passes() const { return layers * directions; }
  int gates() const { return cell == RnnCell::kLstm ? 4 : cell == RnnCell::kGru ? 3 : 1; }
  int biases() const { return 2 * gates(); }
  int matrices() const { return biases() + (outputs < hidden ? 1 : 0); }

  // A pass's matrices are numbered in this order: each gate's for the input, each gate's for the
  // state, and the projection.
  RnnMatrix matrix(int pass, int number) const {
    if (number < gates()) return {hidden, pass < directions ? inputs : directions * outputs};
    return number < biases() ? RnnMatrix{hidden, outputs} : RnnMatrix{outputs, hidden};
  }

  std::size_t matrix_offset(int pass, int number) const {
    std::size_t elements = 0;
    for (int earlier = 0; earlier < pass * matrices() + number; ++earlier)
      elements += matrix(earlier / matrices(), earlier % matrices()).elements();
    return bytes(elements);
  }

  std::size_t bias_offset(int pass, int number) const {
    return matrix_offset(passes(), 0) +
           bytes(RnnMatrix{pass * biases() + number, hidden}.elements());
  }

  // NVIDIA does not publish this. For each token, a pass keeps its gates and an LSTM's cell, or
  // both halves of a GRU's gates, and each layer but the last keeps its output. That agrees with
  // the sizes of 23 and 27 vectors that pytorch/pytorch#2895 reports for an LSTM and a GRU.
  std::size_t reserve(const RnnBatch& batch) const {
    const int vectors = cell == RnnCell::kGru ? 2 * gates() : gates() + 1;
    const int per_token = passes() * vectors * hidden + (layers - 1) * directions * outputs;
    return bytes(batch.tokens * static_cast<std::size_t>(per_token));
  }
};

// Either result may be unwanted, and a weight that does not exist has a null address.
void locate_weight(const Rnn& rnn, RnnMatrix shape, char* start, CudnnTensor* tensor,
                   void** address) {
  if (address != nullptr) *address = start;
  if (tensor == nullptr) return;
  *tensor = {
      rnn.type, {1, shape.rows, shape.columns}, {shape.rows * shape.columns, shape.columns, 1}};
  if (start == nullptr) *tensor = {};
}

}  // namespace

CUDNN_OBJECT(RNNDescriptor, Rnn)
CUDNN_OBJECT(RNNDataDescriptor, RnnBatch)
SUCCEEDS(cudnnRNNForward)
SUCCEEDS(cudnnRNNBackwardData_v8)
SUCCEEDS(cudnnRNNBackwardWeights_v8)

CAULK_CUDA_API int cudnnSetRNNDescriptor_v8(Rnn* rnn, int /*algorithm*/, RnnCell cell,
                                            int /*biases*/, int is_bidirectional,
                                            int /*input_mode*/, int type, int /*precision*/,
                                            int /*math_type*/, int inputs, int hidden, int outputs,
                                            int layers) {
  *rnn = {cell, type, is_bidirectional != 0 ? 2 : 1, layers, inputs, hidden, outputs};
  return 0;
}

CAULK_CUDA_API int cudnnSetRNNDataDescriptor(RnnBatch* batch, int /*type*/, int /*layout*/,
                                             int /*longest*/, int sequences, int /*width*/,
                                             const int* lengths) {
  batch->tokens =
      static_cast<std::size_t>(std::accumulate(lengths, lengths + sequences, std::int64_t{0}));
  return 0;
}

CAULK_CUDA_API int cudnnGetRNNWeightSpaceSize(void*, const Rnn* rnn, std::size_t* size) {
  *size = rnn->bias_offset(rnn->passes(), 0);
  return 0;
}

CAULK_CUDA_API int cudnnGetRNNWeightParams(void*, const Rnn* rnn, int pass, std::size_t,
                                           char* weights, int number, CudnnTensor* matrix,
                                           void** matrix_address, CudnnTensor* bias,
                                           void** bias_address) {
  locate_weight(*rnn, rnn->matrix(pass, number),
                number < rnn->matrices() ? weights + rnn->matrix_offset(pass, number) : nullptr,
                matrix, matrix_address);
  locate_weight(*rnn, {rnn->hidden, 1},
                number < rnn->biases() ? weights + rnn->bias_offset(pass, number) : nullptr, bias,
                bias_address);
  return 0;
}

CAULK_CUDA_API int cudnnGetRNNTempSpaceSizes(void*, const Rnn* rnn, int is_training,
                                             const RnnBatch* batch, std::size_t* workspace,
                                             std::size_t* reserve) {
  note_uncounted(kCudnnWorkspaces);
  if (is_training != 0)
    note_uncounted("the exact size of cuDNN's reserve for RNNs, which is estimated");
  if (workspace != nullptr) *workspace = 0;
  if (reserve != nullptr) *reserve = is_training != 0 ? rnn->reserve(*batch) : 0;
  return 0;
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)
