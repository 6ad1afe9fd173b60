"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             18.2     17.3     32.2     32.2
walk_column         0.771    0.743    0.898    0.898
walk_set_column      5.47     6.71     6.72     6.72
walk_tree           0.442    0.293    0.935    0.935
walk_outputs         1.18    0.905    0.128    0.128  + where the model has several
walk_number         0.222    0.219    0.615    0.615  + for each number of a vector leaf after the first
step                0.666    0.643    0.561    0.561
uneven_step           0.5     0.47    0.506    0.506  + where trees differ in depth
set_step                1     1.06    0.951    0.951  + where they hold sets
far_step           0.0325   0.0326   0.0414   0.0414  + for each doubling of the nodes beyond the cache
farthest_step       0.183    0.168    0.144    0.144  + the same, beyond the last cache
walk_block          0.105    0.105    0.152    0.152  + once a call
late_level           8.24     9.22     11.6     11.6  below where most rows end, once a call

# The scan, for one row
scan_row             1.92      5.6      3.9       10
scan_column          1.68     1.33      2.2        3
scan_tree           0.301     0.29     0.34      0.2
scan_outputs        0.171    0.206    0.045      0.4  + for each number, if outputs are several
scan_descent         1.58     1.34     1.34      1.6  + if any tree is larger than its crown
lone_tree           0.309    0.448    0.448      0.3  + for a row that is scanned alone
lone_descent        0.257    0.292    0.292        2  + for such a row, if any tree is larger than its crown
slot                0.458   0.0782    0.063      0.4
slot_piece          0.074    0.221     0.21     0.15  + for each piece of the table of ranks
slot_flip          0.0832   0.0672    0.093     0.05  + for each column that has masks, and for having any
lone_slot          0.0295   0.0343    0.067     0.15  + for a row that is scanned alone
waited_slot          1.85    0.759        1        1  + for such a row, in the first of each four groups
perfect_slot        0.246    0.231     0.23     0.26
scan_level          0.557     2.03      2.4        2  of a group of perfect trees
far_line           0.0389   0.0226    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step            1.42     1.33     1.33      1.2  below a crown
far_scan_step       0.167    0.177    0.177      0.3  + for each doubling of the nodes beyond the cache

# The ladder, for a call
ladder_page          26.2     22.5     22.5       40
ladder_line         0.322    0.143    0.143      0.2  of its tables
far_ladder_line     0.144   0.0427   0.0427      0.2  + for each doubling of those beyond the cache

# The ladder, for a group of rows
rung                0.858     1.12     1.12        2  one level of one vector
rung_piece          0.418    0.238    0.238      0.2  + for each 16 columns
chunk               0.706    0.916    0.916      0.8
broad_chunk         0.681      0.7      0.7      0.7

# The ladder, for one row
ladder_rank         0.331    0.288    0.288      0.4  in one page
ladder_output        1.45      1.8      1.8        3
ladder_tree         0.359    0.385    0.385      0.3
far_ladder_tree    0.0604   0.0247   0.0247      0.2  + for each doubling of the leaves beyond the cache

# The sweep, for a block
page                 43.1       70      150      138
plane               0.939     2.35        1    0.484
far_plane           0.277    0.259     0.31    0.301  + for each doubling of the planes beyond the cache
term                0.129    0.378     0.69    0.676
stepped_node        0.967     1.15     2.16     2.16
perfect_node        0.263    0.523      1.2     1.03
far_node           0.0273   0.0503     0.34    0.305  + for either, as for planes
sweep_tree           6.87     6.02       18     15.5
cold_step            75.9     71.3     82.5     82.5  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.143    0.339     0.63    0.421
sweep_output        0.747    0.585     0.76    0.534
rank               0.0746    0.152     0.36    0.786  in one page
rank_level          0.029   0.0115    0.025    0.223
shuffled_byte     0.00389  0.00968    0.019     0.04  of a leaf
shuffled_piece    0.00234  0.00641   0.0072    0.005  + for each piece of its table
loaded_number        0.17    0.181     0.17    0.175
vector_byte        0.0179   0.0122    0.024   0.0189  of a leaf that is added whole, in the scan too
wide_number         0.317    0.221     0.21     0.23  where codes take two bytes
descent              1.05     1.09     1.23     1.23  for each tree that is larger than its crown
descent_step         1.64     1.35     1.54     1.54

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block       0.771    0.543     0.32    0.334
half_block          0.773    0.561     0.52    0.533
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
