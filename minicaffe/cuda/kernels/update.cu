// The five math functions of MomentumSGDUpdate, fused: one launch, and one pass over memory.
#include "common.cuh"

// Each output may be the input that it replaces, so everything is read before anything is written.
extern "C" __global__ void momentum_update(int n, Dtype momentum, int nesterov,
                                           const Dtype* gradient, const Dtype* old_velocity,
                                           const Other* rate, const Dtype* old_param, Dtype* steps,
                                           Dtype* velocities, Dtype* param) {
  GRID_STRIDE_LOOP(i, n) {
    Dtype push = *rate * gradient[i], velocity = momentum * old_velocity[i] + push;
    Dtype step = nesterov ? momentum * velocity + push : velocity;
    param[i] = old_param[i] - step;
    velocities[i] = velocity;
    steps[i] = step;
  }
}
