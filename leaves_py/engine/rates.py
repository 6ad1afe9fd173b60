"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             20.2     18.6       72     42.9
walk_column         0.731    0.814      2.9     1.08
walk_set_column      6.12     7.26        9     7.84
walk_tree           0.316    0.378     0.35    0.822
walk_outputs        0.889    0.258     0.14    0.119  + where the model has several
walk_number         0.251    0.306     0.49    0.678  + for each number of a vector leaf after the first
step                0.691    0.705      0.6    0.662
uneven_step          0.63    0.452     0.52    0.503  + where trees differ in depth
set_step            0.666    0.747     0.55    0.724  + where they hold sets
far_step           0.0418    0.034     0.18   0.0624  + for each doubling of the nodes beyond the cache
farthest_step       0.101    0.197      0.8    0.134  + the same, beyond the last cache
walk_block          0.134    0.131     0.24    0.187  + once a call
late_level           17.6     13.8       28     17.2  below where most rows end, once a call

# The scan, for one row
scan_row             1.99     3.98      3.9       10
scan_column          1.66     1.77        2        3
scan_tree           0.308     0.33     0.34      0.2
scan_outputs        0.171    0.234    0.045      0.4  + for each number, if outputs are several
scan_descent         1.42     1.36      3.5      1.6  + if any tree is larger than its crown
lone_tree           0.337    0.418     0.71      0.3  + for a row that is scanned alone
lone_descent        0.538    0.535        2        2  + for such a row, if any tree is larger than its crown
slot                0.384    0.061    0.063      0.4
slot_piece          0.156    0.241     0.21     0.15  + for each piece of the table of ranks
slot_flip          0.0883   0.0644    0.093     0.05  + for each column that has masks, and for having any
lone_slot          0.0451    0.045    0.067     0.15  + for a row that is scanned alone
waited_slot          2.27    0.744        1        1  + for such a row, in the first of each four groups
perfect_slot        0.234    0.209     0.23     0.26
scan_level          0.452     2.86      2.4        2  of a group of perfect trees
far_line           0.0443   0.0274    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step            1.53     1.48     0.47      1.2  below a crown
far_scan_step       0.164    0.187     0.94      0.3  + for each doubling of the nodes beyond the cache

# The ladder, for a call
ladder_page          20.7     22.4       40       40
ladder_line         0.174    0.132      0.2      0.2  of its tables
far_ladder_line     0.133   0.0627      0.2      0.2  + for each doubling of those beyond the cache

# The ladder, for a group of rows
rung                0.235    0.921        2        2  one level of one vector
rung_piece          0.529    0.269      0.2      0.2  + for each 16 columns
chunk               0.749    0.871      0.8      0.8
broad_chunk         0.962      0.7      0.7      0.7

# The ladder, for one row
ladder_rank         0.245    0.335      0.4      0.4  in one page
ladder_tree         0.386    0.489      0.3      0.3
far_ladder_tree    0.0507   0.0411      0.2      0.2  + for each doubling of the leaves beyond the cache

# The sweep, for a block
page                 46.7     81.8      150      148
plane               0.955      2.4        1    0.668
far_plane           0.463    0.455     0.31    0.377  + for each doubling of the planes beyond the cache
term                0.148    0.363     0.69    0.773
stepped_node         1.03     1.12        2     2.47
perfect_node        0.272    0.462      1.2     1.09
far_node           0.0323   0.0591     0.34    0.433  + for either, as for planes
sweep_tree           6.77     8.12       18     16.6
cold_step            90.3     86.2       83      130  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.159    0.346     0.63    0.459
sweep_output        0.661     0.78     0.76    0.569
rank               0.0802    0.181     0.36    0.957  in one page
rank_level         0.0275   0.0113    0.025    0.372
shuffled_byte     0.00459   0.0104    0.019     0.04  of a leaf
shuffled_piece    0.00213  0.00684   0.0072    0.005  + for each piece of its table
loaded_number        0.17    0.197     0.17    0.188
vector_byte        0.0188   0.0159    0.024   0.0251  of a leaf that is added whole, in the scan too
wide_number         0.266    0.243     0.21    0.202  where codes take two bytes
descent              1.07     1.16      0.4     1.18  for each tree that is larger than its crown
descent_step         1.56     1.57      1.4     1.59

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block        0.81    0.572     0.32     0.34
half_block          0.817    0.601     0.52     0.56
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
