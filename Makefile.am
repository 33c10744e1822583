# The build tree has the shape of an installed one (bin/, lib/), and programs find the library by a
# relative path, so both can be moved. sources.am, which autogen.sh writes, fills the lists below.

pkginclude_HEADERS =
nobase_pkginclude_HEADERS =
bin_PROGRAMS =
check_PROGRAMS =
check_DATA =
libinternal_a_SOURCES =
kernel_sources =
tidied =
EXTRA_DIST = autogen.sh
CLEANFILES =

warnings = -Wall -Wextra
if WERROR
warnings += -Werror
cuda_warnings = -Werror all-warnings
endif

public_includes = -I$(srcdir)/include -I$(srcdir)
AM_CPPFLAGS = -include config.h $(public_includes) -I$(srcdir)/src -I$(srcdir)/tests \
    $(PMIX_CFLAGS:-I%=-isystem %) $(HWLOC_CFLAGS) $(UCX_CFLAGS) $(CUDA_CPPFLAGS) $(needed_flags)
AM_CFLAGS = -std=gnu11 -D_GNU_SOURCE= -pthread -fPIC -fno-semantic-interposition $(warnings)
AM_CXXFLAGS = -std=c++17 -pthread $(warnings)
AM_LDFLAGS = -pthread -Wl,--as-needed \
    -Wl,-rpath,'$$ORIGIN/$(shell realpath -sm --relative-to=$(@D) lib)'
ARFLAGS = cr
AR = ar

# The library. Tools and unit tests link the archive, where internal names are still visible.

noinst_LIBRARIES = libinternal.a
dependency_libs = $(PMIX_LIBS) $(HWLOC_LIBS) -ldl -lm
internal_libs = libinternal.a $(dependency_libs)
soname = libfarshmem.so.0

# Only oshrun calls PMIx directly. The library loads it when needed, from the same run path.
lib/$(soname): libinternal.a src/libfarshmem.map src/api/generated/profiling.ld
	@$(MKDIR_P) lib
	$(AM_V_CCLD)$(CC) -shared $(CFLAGS) -pthread -Wl,-soname,$(soname),-z,defs,-z,nodelete \
	    -Wl,--gc-sections,--as-needed,--version-script,$(srcdir)/src/libfarshmem.map $(LDFLAGS) -o $@ \
	    $(filter-out %/pmix/server.o,$(libinternal_a_OBJECTS)) $(filter %.ld,$^) \
	    $(filter-out -lpmix,$(dependency_libs))

lib/libfarshmem.so: lib/$(soname)
	$(AM_V_at)ln -sf $(soname) $@

all-local: lib/libfarshmem.so
CLEANFILES += lib/libfarshmem.so lib/$(soname)

# CUDA. The library's kernels become one fatbin a file, which kernel_images.c embeds.

SUFFIXES = .cu .fatbin
nvcc_compile = $(NVCC) -std=c++17 -O2 -DFARSHMEM_NO_COOPERATIVE_GROUPS \
    $(public_includes) -I$(srcdir)/tests $(needed_flags) \
    $(cuda_warnings) $(warnings:%=-Xcompiler %) $(NVCCFLAGS) -MMD -MP -MT $@ -MF $@.d -o $@
nvcc_says = $(if $(AM_V_at),@echo '  NVCC    ' $@;)
cuda_link = $(CXX) $(CXXFLAGS) $(AM_LDFLAGS) $(LDFLAGS) -o $@
fatbins = $(kernel_sources:.cu=.fatbin)

.cu.fatbin:
	@$(MKDIR_P) $(@D)
	$(nvcc_says)$(nvcc_compile) $(CUDA_GENCODE) --threads 0 -DFARSHMEM_OWN_KERNELS -fatbin $<

.cu.o:
	@$(MKDIR_P) $(@D)
	$(nvcc_says)$(nvcc_compile) \
	    $(if $(filter bench/farshmem-%,$@),$(CUDA_GENCODE) --threads 0,$(CUDA_TEST_GENCODE)) -c $<

# teams.cu shows that collectives fit a block of 1024 threads, and so is always optimized.
tests/gpu/%.o: private NVCCFLAGS += $(if $(filter %/teams.o,$@),,$(TEST_NVCCFLAGS))

cuda_dependencies = $(wildcard $(addsuffix /*.d,bench examples device/kernels tests/gpu tests/gpu/*))
-include $(cuda_dependencies)
CLEANFILES += $(fatbins) $(cuda_dependencies)

embedding = src/platform/kernel_images.o
$(embedding): $(fatbins) Makefile
$(embedding): private needed_flags = -D'KERNEL_FILES(X)=$(patsubst %.cu,X(%),$(notdir $(kernel_sources)))'

# All that needs no linker and no kernels, for trying a cross compiler.
c-objects: $(filter-out $(embedding),$(libinternal_a_OBJECTS)) $(bin_oshrun_OBJECTS)

# Tests.

noinst_DATA = features
CLEANFILES += features

features: config.h
	$(AM_V_GEN)sed -n 's/^#define HAVE_\([A-Z]*\) 1/\1/p' config.h >$@

# Not "all", which runs a second make that would race this one for the library.
test-programs: all-am $(check_PROGRAMS) $(check_DATA)

check-local: features
	$(srcdir)/tests/run --build-dir . $(TESTS_TO_RUN)

installcheck-local:
	'$(bindir)/oshcc' $(srcdir)/examples/jacobi_host.c -o installed-jacobi
	'$(bindir)/oshrun' -n 2 ./installed-jacobi 128 10
	rm installed-jacobi

list-exports: lib/libfarshmem.so
	@nm --dynamic --defined-only $< | awk '$$2 != "A" { print $$3 }' | LC_ALL=C sort

update-exports: lib/libfarshmem.so
	$(MAKE) -s --no-print-directory list-exports >$(srcdir)/tests/install/exports.txt

find-cycles: $(libinternal_a_OBJECTS) $(bin_oshrun_OBJECTS)
	$(srcdir)/scripts/find-cycles $^

# clang-tidy, with one target a file, so that make runs them in parallel. A header is checked with
# the files that include it; those in tests/support/typed/ are named, as only generated files do.

sources_like = $(patsubst $(srcdir)/%,%,$(wildcard $(1:%=$(srcdir)/%)))
tidied += $(libinternal_a_SOURCES) $(kernel_sources) tests/support/typed/on_host.h \
    $(call sources_like,src/*/*/absent.c src/tools/*.c src/tools/*/*.c tests/fuzz/*.c python/native/*.c)
if HAVE_CUDA
tidied += tests/support/typed/in_kernels.cuh \
    $(call sources_like,tests/emulator/*.cpp tests/gpu/modules/*.cu)
endif
tidy_targets = \
    $(foreach source,$(sort $(tidied)),$(if $(findstring /generated/,$(source)),,tidy/$(source)))
tidy_flags = $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(MPI_CFLAGS:-I%=-isystem %) $(CHECK_CFLAGS) \
    -fno-caret-diagnostics '-DKERNEL_FILES(X)=' -Xclang -analyzer-config -Xclang max-nodes=75000
tidy/device/kernels/%: needed_flags = -DFARSHMEM_OWN_KERNELS
tidy/tests/support/%: needed_flags = -w
tidy/python/%: needed_flags = \
    -isystem $(shell python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')

tidy: $(tidy_targets)
$(filter %.c %.h,$(tidy_targets)): tidy/%:
	clang-tidy --quiet $(srcdir)/$* -- $(tidy_flags) $(AM_CFLAGS)
$(filter %.cpp,$(tidy_targets)): tidy/%:
	clang-tidy --quiet $(srcdir)/$* -- $(tidy_flags) $(AM_CXXFLAGS)
$(filter %.cu %.cuh,$(tidy_targets)): tidy/%:
	$(srcdir)/scripts/tidy-cuda $(srcdir)/$* $(tidy_flags) $(AM_CXXFLAGS)

.PHONY: c-objects test-programs list-exports update-exports find-cycles tidy

include $(srcdir)/device/ir/ir.am
include $(srcdir)/packaging/packaging.am
include $(srcdir)/sources.am
