"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row               26     22.4       72     45.8
walk_column         0.747    0.749      2.9     1.11
walk_set_column      6.24     7.65        9     8.22
walk_tree           0.521    0.352     0.35     1.29
walk_outputs        0.466    0.103     0.14    0.113  + where the model has several
walk_number         0.264    0.292     0.49    0.721  + for each number of a vector leaf after the first
step                0.625    0.674      0.6    0.568
uneven_step         0.388    0.393     0.52    0.454  + where trees differ in depth
set_step             0.74    0.791     0.55    0.785  + where they hold sets
far_step           0.0349   0.0412     0.18   0.0757  + for each doubling of the nodes beyond the cache
farthest_step       0.216    0.241      0.8    0.235  + the same, beyond the last cache
walk_block           0.14    0.149     0.24    0.238  + once a call
late_level           13.1     13.7       28     16.7  below where most rows end, once a call

# The scan, for one row
scan_row             2.18     3.74      3.9       10
scan_column          1.45     1.41        2        3
scan_tree           0.317    0.314     0.34      0.2
scan_outputs        0.116    0.178    0.045      0.4  + for each number, if outputs are several
scan_descent          1.7      1.4      3.5      1.6  + if any tree is larger than its crown
lone_tree           0.567    0.573     0.71      0.3  + for a row that is scanned alone
lone_descent        0.527    0.658        2        2  + for such a row, if any tree is larger than its crown
slot                0.417   0.0788    0.063      0.4
slot_piece          0.115    0.232     0.21     0.15  + for each piece of the table of ranks
slot_flip          0.0887   0.0606    0.093     0.05  + for each column that has masks, and for having any
lone_slot           0.057   0.0513    0.067     0.15  + for a row that is scanned alone
waited_slot          1.28    0.533        1        1  + for such a row, in the first of each four groups
perfect_slot        0.216    0.195     0.23     0.26
scan_level           0.42     3.08      2.4        2  of a group of perfect trees
far_line           0.0402   0.0262    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step             1.1     1.32     0.47      1.2  below a crown
far_scan_step       0.171    0.165     0.94      0.3  + for each doubling of the nodes beyond the cache

# The ladder, for a call
ladder_page          28.6       25       40       40
ladder_line         0.169    0.147      0.2      0.2  of its tables
far_ladder_line     0.118   0.0859      0.2      0.2  + for each doubling of those beyond the cache

# The ladder, for a group of rows
rung                0.389     1.02        2        2  one level of one vector
rung_piece          0.396    0.241      0.2      0.2  + for each 16 columns
chunk               0.812    0.829      0.8      0.8
broad_chunk          1.14      0.7      0.7      0.7

# The ladder, for one row
ladder_rank         0.323    0.363      0.4      0.4  in one page
ladder_tree         0.347    0.426      0.3      0.3
far_ladder_tree    0.0798   0.0655      0.2      0.2  + for each doubling of the leaves beyond the cache

# The sweep, for a block
page                 55.5     80.8      150      153
plane               0.699     2.02        1    0.765
far_plane            0.56    0.676     0.31    0.427  + for each doubling of the planes beyond the cache
term                0.159    0.375     0.69    0.706
stepped_node        0.967     1.19        2     2.51
perfect_node        0.288    0.478      1.2     1.14
far_node           0.0336   0.0667     0.34     0.46  + for either, as for planes
sweep_tree           5.51     8.46       18     17.2
cold_step             111     94.4       83      224  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.178    0.363     0.63    0.485
sweep_output        0.525    0.727     0.76     0.55
rank               0.0933    0.178     0.36     1.07  in one page
rank_level         0.0265   0.0108    0.025     0.34
shuffled_byte     0.00477  0.00977    0.019     0.04  of a leaf
shuffled_piece    0.00234  0.00624   0.0072    0.005  + for each piece of its table
loaded_number        0.17    0.187     0.17    0.207
vector_byte        0.0174   0.0158    0.024   0.0257  of a leaf that is added whole, in the scan too
wide_number         0.257    0.217     0.21    0.193  where codes take two bytes
descent              1.12     1.05      0.4    0.815  for each tree that is larger than its crown
descent_step         1.26     1.45      1.4     1.68

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block       0.776    0.578     0.32    0.349
half_block          0.762    0.607     0.52    0.552
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
