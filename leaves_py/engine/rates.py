"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             18.8     18.8       72       40
walk_column          1.56    0.798      2.9    0.936
walk_set_column      5.98     7.64        9     7.61
walk_tree           0.344    0.335     0.35    0.906
walk_outputs         1.11    0.438     0.14    0.122  + where the model has several
walk_number         0.232     0.27     0.49    0.685  + for each number of a vector leaf after the first
step                0.693    0.727      0.6    0.629
uneven_step          0.43     0.43     0.52    0.524  + where trees differ in depth
set_step            0.761    0.997     0.55    0.729  + where they hold sets
far_step           0.0422    0.029     0.18   0.0495  + for each doubling of the nodes beyond the cache
farthest_step        0.19    0.198      0.8    0.159  + the same, beyond the last cache
walk_block          0.122    0.111     0.24    0.169  + once a call
late_level           9.86     9.23       28     12.7  below where most rows end, once a call

# The scan, for one row
scan_row              1.9     4.68      3.9       10
scan_column          1.67     1.76        2        3
scan_tree           0.331    0.328     0.34      0.2
scan_outputs        0.184    0.239    0.045      0.4  + for each number, if outputs are several
scan_descent         1.43     1.58      3.5      1.6  + if any tree is larger than its crown
lone_tree           0.451    0.222     0.71      0.3  + for a row that is scanned alone
lone_descent        0.384    0.446        2        2  + for such a row, if any tree is larger than its crown
slot                0.435   0.0611    0.063      0.4
slot_piece          0.118    0.244     0.21     0.15  + for each piece of the table of ranks
slot_flip           0.078   0.0713    0.093     0.05  + for each column that has masks, and for having any
lone_slot          0.0362     0.04    0.067     0.15  + for a row that is scanned alone
waited_slot          1.91    0.985        1        1  + for such a row, in the first of each four groups
perfect_slot        0.236    0.225     0.23     0.26
scan_level          0.495     2.72      2.4        2  of a group of perfect trees
far_line           0.0478   0.0298    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step            1.45     1.55     0.47      1.2  below a crown
far_scan_step       0.181    0.152     0.94      0.3  + for each doubling of the nodes beyond the cache

# The ladder, for a call
ladder_page            26     23.1       40       40
ladder_line         0.352    0.152      0.2      0.2  of its tables
far_ladder_line     0.147   0.0529      0.2      0.2  + for each doubling of those beyond the cache

# The ladder, for a group of rows
rung                0.622     1.11        2        2  one level of one vector
rung_piece          0.598    0.271      0.2      0.2  + for each 16 columns
chunk                0.67    0.989      0.8      0.8
broad_chunk         0.626      0.7      0.7      0.7

# The ladder, for one row
ladder_rank         0.293    0.306      0.4      0.4  in one page
ladder_tree         0.394    0.469      0.3      0.3
far_ladder_tree    0.0735   0.0305      0.2      0.2  + for each doubling of the leaves beyond the cache

# The sweep, for a block
page                 48.6     77.9      150      144
plane                1.02      2.6        1    0.565
far_plane           0.342    0.333     0.31    0.342  + for each doubling of the planes beyond the cache
term                0.137    0.364     0.69    0.729
stepped_node         1.02     1.16        2     2.37
perfect_node        0.269    0.526      1.2     1.09
far_node           0.0294   0.0533     0.34    0.373  + for either, as for planes
sweep_tree           6.69     7.06       18     16.2
cold_step            80.3     78.5       83     99.6  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.151    0.341     0.63    0.438
sweep_output        0.714     0.71     0.76    0.574
rank                0.083    0.171     0.36    0.882  in one page
rank_level         0.0296   0.0122    0.025    0.242
shuffled_byte     0.00388   0.0105    0.019     0.04  of a leaf
shuffled_piece    0.00269  0.00687   0.0072    0.005  + for each piece of its table
loaded_number        0.17      0.2     0.17     0.19
vector_byte        0.0186    0.014    0.024   0.0209  of a leaf that is added whole, in the scan too
wide_number         0.286    0.253     0.21    0.222  where codes take two bytes
descent             0.925     1.24      0.4     1.31  for each tree that is larger than its crown
descent_step         1.62     1.57      1.4     1.59

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block       0.773    0.561     0.32     0.33
half_block          0.791    0.584     0.52    0.537
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
