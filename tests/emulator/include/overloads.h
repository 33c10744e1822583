// The runtime's C++ forms that take a variable or a kernel. cuda_runtime.h shows them only to nvcc.
#pragma once

#include <cuda_runtime.h>

template <class T> cudaError_t cudaGetSymbolAddress(void **address, const T &symbol) {
    return cudaGetSymbolAddress(address, static_cast<const void *>(&symbol));
}

template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const T &symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDefault,
                                      cudaStream_t stream = nullptr) {
    return cudaMemcpyAsync(to, reinterpret_cast<const char *>(&symbol) + offset, bytes, kind,
                           stream);
}

template <class T> cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes) {
    return cudaMemcpy(to, &symbol, bytes, cudaMemcpyDefault);
}

template <class T> cudaError_t cudaMemcpyToSymbol(T &symbol, const void *from, size_t bytes) {
    return cudaMemcpy(&symbol, from, bytes, cudaMemcpyDefault);
}

template <class T> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, T *kernel) {
    return cudaFuncGetAttributes(attributes, reinterpret_cast<const void *>(kernel));
}

template <class T>
cudaError_t cudaFuncSetAttribute(T *kernel, cudaFuncAttribute attribute, int value) {
    return cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel), attribute, value);
}
