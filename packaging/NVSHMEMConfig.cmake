# find_package(NVSHMEM) for programs written for NVSHMEM: each of its targets is farshmem.
include("${CMAKE_CURRENT_LIST_DIR}/../farshmem/farshmem-config.cmake")
foreach(_farshmem_name nvshmem nvshmem_host nvshmem_device)
  if(NOT TARGET nvshmem::${_farshmem_name})
    add_library(nvshmem::${_farshmem_name} INTERFACE IMPORTED)
    set_target_properties(nvshmem::${_farshmem_name} PROPERTIES
      INTERFACE_LINK_LIBRARIES farshmem::farshmem)
  endif()
endforeach()
get_target_property(NVSHMEM_INCLUDE_DIRS farshmem::farshmem INTERFACE_INCLUDE_DIRECTORIES)
