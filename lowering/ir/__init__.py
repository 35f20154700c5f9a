"""The lowered IR: typed SSA values, structured control flow, and memory that is reached by name and index.

What `verify` guarantees, and back ends rely on:

- A value is used only after its definition, within the region that defines it or one nested in that.
- There are no pointers. A load, store or atomic names a buffer or variable and a path of indexes into it.
- Operands that must agree in type do so exactly; nothing converts or broadcasts by itself.
- `return`, `break` and `continue` end their region, and a function with a result returns on every path.
- No function calls itself, directly or not.
"""
