// Device code from everywhere else: a second file without -rdc, a shared library, modules and
// libraries loaded through the driver, and NVRTC.
//
// needs: NVRTC DRIVER
// test: on=gpu args="two_files shared_library driver_module driver_library early_module nvrtc"
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <string>

#include "modules/unit.cuh"

namespace {

#define DRIVER(call) EXPECT_EQ(call, CUDA_SUCCESS)

std::string built_file(const char *name) {
    char *self = realpath("/proc/self/exe", nullptr);
    EXPECT(self != nullptr);
    const std::string path = self;
    free(self);
    return path.substr(0, path.rfind('/')) + "/modules/" + name;
}

void restart() {
    shmem_finalize();
    shmem_init();
}

__global__ void expect_pe(int me) { DEVICE_EXPECT_EQ(shmem_my_pe(), me); }

void two_files(cudaStream_t stream) {
    launch(expect_pe, 1, 1, stream, shmem_my_pe());
    expect_unit_works(stream, launch_pass_on);
}

// A later start must not touch the state of a library that has gone.
void shared_library(cudaStream_t stream) {
    const std::string file = built_file("unit.so");
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(file.c_str(), RTLD_NOW);
        EXPECT(library != nullptr);
        expect_unit_works(
            stream, reinterpret_cast<decltype(launch_pass_on) *>(dlsym(library, "launch_pass_on")));
        EXPECT_EQ(dlclose(library), 0);
        EXPECT(dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr);
    }
    restart();
    expect_unit_works(stream, launch_pass_on);
}

void expect_module_works(cudaStream_t stream, CUmodule module) {
    CUfunction kernel;
    DRIVER(cuModuleGetFunction(&kernel, module, "pass_on"));
    expect_number_arrives(stream, [&](int *cell, int number) {
        void *arguments[] = {&cell, &number};
        DRIVER(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    });
}

void use_and_unload(cudaStream_t stream, CUmodule module) {
    EXPECT_EQ(shmemx_cumodule_init(module), 0);
    expect_module_works(stream, module);
    EXPECT_EQ(shmemx_cumodule_finalize(module), 0);
    DRIVER(cuModuleUnload(module));
}

void driver_module(cudaStream_t stream) {
    CUmodule module;
    DRIVER(cuModuleLoad(&module, built_file("unit.fatbin").c_str()));
    use_and_unload(stream, module);
}

// The module is announced before the GPU side starts.
void early_module(cudaStream_t stream) {
    restart();
    driver_module(stream);
}

void driver_library(cudaStream_t stream) {
    CUlibrary library;
    CUmodule module;
    DRIVER(cuLibraryLoadFromFile(&library, built_file("unit.fatbin").c_str(), nullptr, nullptr, 0,
                                 nullptr, nullptr, 0));
    EXPECT_EQ(shmemx_culibrary_init(library), 0);
    DRIVER(cuLibraryGetModule(&module, library));
    expect_module_works(stream, module);
    EXPECT_EQ(shmemx_culibrary_finalize(library), 0);
    DRIVER(cuLibraryUnload(library));
}

std::string architecture() {
    int device, major, minor;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
    CUDA(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
    return "sm_" + std::to_string(major * 10 + minor);
}

// With no header but the library's own.
std::string compile_unit() {
    const std::string root = getenv("SOURCE_DIR") ? getenv("SOURCE_DIR") : ".";
    const std::string flags[] = {"-arch=" + architecture(), "-I" + root, "-I" + root + "/include",
                                 "-I" + root + "/include/farshmem"}; // the last, in a bundle
    const char *options[] = {flags[0].c_str(), flags[1].c_str(), flags[2].c_str(),
                             flags[3].c_str()};
    nvrtcProgram program;
    size_t bytes;
    EXPECT_EQ(nvrtcCreateProgram(&program, "#include <tests/gpu/modules/unit.cu>", "unit", 0,
                                 nullptr, nullptr),
              NVRTC_SUCCESS);
    const nvrtcResult result = nvrtcCompileProgram(program, 4, options);
    nvrtcGetProgramLogSize(program, &bytes);
    std::string log(bytes, '\0');
    nvrtcGetProgramLog(program, log.data());
    fputs(log.c_str(), stderr);
    EXPECT_EQ(result, NVRTC_SUCCESS);

    nvrtcGetCUBINSize(program, &bytes);
    std::string cubin(bytes, '\0');
    EXPECT_EQ(nvrtcGetCUBIN(program, cubin.data()), NVRTC_SUCCESS);
    nvrtcDestroyProgram(&program);
    return cubin;
}

void nvrtc(cudaStream_t stream) {
    CUmodule module;
    DRIVER(cuModuleLoadData(&module, compile_unit().data()));
    use_and_unload(stream, module);
}

} // namespace

int main(int argc, char **argv) {
    return run_gpu_cases(argc, argv,
                         {{"two_files", two_files},
                          {"shared_library", shared_library},
                          {"driver_module", driver_module},
                          {"driver_library", driver_library},
                          {"early_module", early_module},
                          {"nvrtc", nvrtc}});
}
