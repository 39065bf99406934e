// A program without relocations that imports from abi.dll.
__declspec(dllimport) int through_pointer(void);
int start(void) { return through_pointer() + 1; }
