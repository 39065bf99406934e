// Classes and strings for `vtable`, `instance` and `user_of`, as Visual C++ lays them out.
#define EXPORTED extern "C" __declspec(dllexport)
extern "C" void *type_info_vtable __asm__("??_7type_info@@6B@") = nullptr;
void *operator new(decltype(sizeof 0), void *place) noexcept { return place; }

struct Named {
    virtual int name() { return 7; }
};
namespace land {
struct Hill {
    virtual int height(int x) { return x; }
    virtual int slope(int x) { return 2 * x; }
};
// Its second base gives it a second vtable.
class Peak : public Hill, public Named {
    int slope(int x) override { return 1000 + x; }
};
}

EXPORTED void *make_peak(void *place) { return new (place) land::Peak; }
EXPORTED void *make_hill(void *place) { return new (place) land::Hill; }
EXPORTED const char *describe(int x) { return x ? "carving %d rivers" : "twice"; }
EXPORTED const wchar_t *describe_widely() { return L"raising hills"; }
EXPORTED const char *describe_again() { return "twice"; }
