import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jhz.data import Data
from jhz.errors import InputError
from jhz.io.places import Layout, project
from jhz.io.transects import place_samples, read_transect

LONG = "locus,site,distance,count,n\na,x,0,1,10\na,y,2.5,5,10\na,z,9,8,8\nb,z,9,0,4\nb,x,0,4,4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, traits=(), **layout):
        (tmp_path / "table.csv").write_text(text)
        return read_transect(tmp_path / "table.csv", Layout(**layout), traits)

    return read


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "My transect\n\n" + LONG.replace(",", ";").replace("2.5", "2,5").replace("count", "Count"),
        LONG.replace("b,z", "b,Z"),
        LONG + "b,y,2.5,NA,\n",
        "marker,dist,freq,n\na,0,.1,10\na,2.5,.5,10\na,9,1,8\nb,9,0,4\nb,0,1,4\n",
        "locationID;distance;a.A;a.B;a.nSamples;b.A;b.N;b.nSamples\n"
        "z;9;1;0;8;0;1;4\nx;0;.1;.9;10;1;0;4\ny;2.5;.5;.5;10;NA;NA;0\n",
        "site,km,a,a_n,b,b_n\nx,0,.1,10,1,4\ny,2.5,.5,10,,\nz,9,1,8,0,4\n",
    ],
)
def test_every_layout_gives_the_same_counts(read, text):
    found = read(text)
    assert list(found.loci["locus"]) == ["a", "b"]
    assert list(found.sites["distance"]) == [0, 2.5, 9]
    np.testing.assert_allclose(found.count, [[1, 5, 8], [4, 0, 0]])
    np.testing.assert_allclose(found.n, [[10, 10, 8], [4, 0, 4]])


def test_an_allele_called_n_is_no_sample_size(read):
    found = read("pop,mt_A_count,mt_A,mt_N,n,dist\nx,0,0,1,15,1\ny,1,.1,.9,10,2\nz,8,1,0,8,3\n")
    assert list(found.loci["locus"]) == ["mt"]
    np.testing.assert_allclose([found.count[0], found.n[0]], [[0, 1, 8], [15, 10, 8]])


def test_numbered_loci_are_not_alleles_and_many_alleles_give_one_cline(read):
    found = read(
        "dist,snp_1,snp_2,g.A,g.B,g.C,n\n1,0,.1,.1,.1,.8,10\n2,.5,.2,.3,.3,.4,10\n3,1,1,.5,.5,0,10\n"
    )
    assert list(found.loci["column"]) == ["snp_1", "snp_2", "g.C"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG.replace("5,10", "11,10"), "line 3: the count, 11, exceeds n"),
        (LONG.replace("5,10", "-5,10"), "line 3: count is '-5'"),
        (LONG.replace("2.5", ""), "line 3: the site has no distance"),
        (LONG.replace("b,z,9", "b,z,8"), "line 5: site 'z' lies at 9"),
        (LONG + "a,x,0,2,10\n", "line 7: it repeats the locus and site of line 2"),
        (LONG + "Total,,20.5,18,36\n", "line 7: this is a row of totals"),
        (LONG.replace("a,y", ",y"), "line 3: the locus has no name"),
        (LONG.replace("2.5", "9"), "2 different distances"),
        (LONG.replace(",n\n", ",birds\n"), "no column n"),
        (LONG.replace("distance", "where"), "no distance"),
        ("locus,dist,count,n\na,1,.1,9\na,2,.5,9\na,3,1,9\n", "look like frequencies"),
        ("dist,a,n\n1,.1,9\n2,5,9\n3,1,9\n", "line 3: a is '5'"),
        ("site,dist,beak\nx,1,2\ny,2,3\nz,3,4\n", "no sample sizes"),
        ("locus,dist,count,n\n" + "".join(f"a,{i},1,2\n" for i in range(2001)), "past the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_individuals_take_their_places_from_a_table_of_sites(read):
    sites = pd.DataFrame({"LocalityID": ["z", "y", "x"], "distance": [9, 2, 0]})
    found = read("Locality,Beak\nx,1\nz,NA\nq,5\ny,3\n", ["beak"], sites=sites)
    assert list(found.site) == [0, 2, -1, 1] and "line 4" in found.notes[0]
    np.testing.assert_equal(found.traits["beak"], [1, np.nan, np.nan, 3])


def test_a_compact_population_is_one_site_and_a_spread_one_is_several():
    samples = pd.DataFrame({"sample": list("abcdef"), "population": list("wwhhee")})
    samples["distance"] = ["0", "1", "40", "60", "100", ""]

    def place(samples, **layout):
        report = {"columns": {"population": "Locality"}}
        return place_samples(
            Data(None, pd.DataFrame(), samples, report=report), Layout(**layout), ()
        )

    found = place(samples, site_column="locality")
    assert list(found.sites["distance"]) == [0.5, 40, 60, 100]
    assert list(found.site) == [0, 0, 1, 2, 3, -1]
    with pytest.raises(InputError, match="sample c: distance is 'far'"):
        place(samples.replace("40", "far"))
    with pytest.raises(InputError, match="no column 'village'"):
        place(samples, site_column="village")


@given(st.floats(-180, 179), st.floats(-70, 60))
def test_a_degree_along_a_meridian_or_the_equator_is_111_km(longitude, latitude):
    steps = np.array([3.0, 0, 1, 8])
    northwards = project(latitude + steps, np.full(4, longitude))
    eastwards = project(np.zeros(4), (longitude + steps + 180) % 360 - 180)
    for found in (northwards, eastwards):
        np.testing.assert_allclose(found.distance, 111.195 * steps, atol=0.01)


def test_sites_off_a_given_transect_drop_onto_it():
    found = project(np.array([2.0, -1, np.nan]), np.array([9.0, 11, 3]), (0, 10, 0, 5))
    np.testing.assert_allclose(found.distance, [111.195, -111.195, np.nan], atol=0.01)
