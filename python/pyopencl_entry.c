/* What the wheel's vendor file names. PyOpenCL's loader reads that file as well as the system's, so this hands over
   to the wheel's driver only if the loader has not found a WeftCL already. */
#include <dlfcn.h>
#include <stddef.h>

typedef void *Lookup(const char *name);

void *clGetExtensionFunctionAddress(const char *name) {
    static void *driver;
    if (!driver && !dlopen("libweftcl.so", RTLD_LAZY | RTLD_NOLOAD))
        driver = dlopen("$ORIGIN/libweftcl.so", RTLD_LAZY);
    Lookup *lookup = driver ? (Lookup *)dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    return lookup ? lookup(name) : NULL;
}
